/* Any bytes as a perf.data file: converted or refused, and what is converted reads as a log. */
#include <sys/mman.h>

#include "base/file.h"
#include "log/reader.h"
#include "perfdata/perfdata.h"

/* No path leads anywhere under this folder, so the input opens no file of this machine. */
#define EMPTY_SYSROOT "/proc/self/fdinfo"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_back(struct log_reader *reader, const struct log_output *output)
{
	const struct log_block *block;

	if (log_reader_feed(reader, output->bytes, output->size_bytes) ||
	    log_reader_next(reader, &block) || !block || block->samples.count != output->samples)
		abort();
}

static struct error *convert(int fd, struct cursor first_bytes)
{
	const struct perfdata_options options = { "input", EMPTY_SYSROOT };
	AUTO(perfdata) *perfdata = NULL;
	AUTO(log_reader) *reader = NULL;
	enum perfdata_state state;

	TRY(log_reader_create(&reader));
	TRY(perfdata_create(fd, first_bytes, &options, &perfdata));
	do {
		struct log_output output;

		TRY(perfdata_next(perfdata, &output, &state));
		if (output.size_bytes)
			read_back(reader, &output);
	} while (state != PERFDATA_ENDED);
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);

	if (!perfdata_identify(bytes, size))
		return 0;
	if (file_write_all(fd, bytes, size) || lseek(fd, PERFDATA_IDENTIFY_BYTES, SEEK_SET) < 0)
		abort();
	error_destroy(convert(fd, cursor_over(bytes, PERFDATA_IDENTIFY_BYTES)));
	return 0;
}
