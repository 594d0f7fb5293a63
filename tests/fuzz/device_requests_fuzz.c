/* A device's stderr, in reads of any size: each byte is passed on, or is part of a request. */
#include <string.h>
#include <sys/param.h>

#include "source/request_lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void count_request(void *request_bytes, const char *request)
{
	struct log_object object;

	*(size_t *)request_bytes += strlen(DEVICE_REQUEST) + strlen(request) + 1;
	if (request_parse_object(request + strcspn(request, "12"), &object) && !object.id.size)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *passed = NULL;
	size_t passed_bytes = 0, request_bytes = 0, step = size ? bytes[0] % 32 + 1 : 1;
	struct request_lines lines = { open_memstream(&passed, &passed_bytes), count_request,
				       &request_bytes };

	for (size_t at = 0; at < size; at += step)
		request_lines_feed(&lines, (const char *)bytes + at, MIN(step, size - at));
	request_lines_finish(&lines);
	fclose(lines.messages);
	if (!memchr(bytes, 0, size) && passed_bytes + request_bytes != size)
		abort();
	return 0;
}
