/* Lists of events as users type them. */
#include <assert.h>
#include <string.h>

#include "perf/event.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	SCOPED(event_list) list = { 0 };

	if (!text)
		return 0;

	bool is_valid = error_absent(event_list_parse(&list, text));

	assert(is_valid == (list.count > 0));
	for (size_t i = 0; i < list.count; i++) {
		const struct event *event = &list.items[i];

		assert(*event->name && event->encodings.count);
		assert(event->leader == i || event->leader == list.items[i - 1].leader);
	}
	return 0;
}
