#include "log/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "log/reader.h"

bool output_is_standard(const char *path)
{
	return !path || strcmp(path, "-") == 0;
}

static bool holds_recording(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char start[LOG_IDENTIFY_BYTES];
	uint64_t recording;

	if (fd < 0 || read(fd, start, sizeof(start)) != sizeof(start))
		return false;
	return log_identify(start, sizeof(start), &recording) || !memcmp(start, "PERFILE2", 8);
}

struct error *output_check(const char *path)
{
	AUTO_FREE char *folder = NULL;
	struct stat status;

	if (output_is_standard(path))
		return NULL;
	TRY_ALLOC(folder = strdup(path));

	bool exists = stat(path, &status) == 0;

	if (exists && S_ISREG(status.st_mode) && holds_recording(path))
		return error_hint(error_create("%s is a recording, and would be overwritten", path),
				  "name another file for the output");
	errno = EISDIR;
	if (exists ? S_ISDIR(status.st_mode) || access(path, W_OK) : access(dirname(folder), W_OK))
		return error_hint(error_system(errno, "cannot write %s", path),
				  "name a file in a folder that exists and that you may write to");
	return NULL;
}

struct error *output_open(struct output *output)
{
	if (output_is_standard(output->path))
		output->stream = output->otherwise;
	else if (!output->stream)
		return file_open_output(output->path, NULL, &output->stream);
	return NULL;
}

struct error *output_close(struct output *output, struct error *error)
{
	if (!output->stream || output_is_standard(output->path))
		return error;
	return error_first(error, file_close_output(TAKE(output->stream), output->path));
}

struct error *output_failure(int code)
{
	return error_hint(error_system(code, "cannot write the output"),
			  "it is incomplete: make room, or write it elsewhere");
}

struct error *output_flush(FILE *stream)
{
	return fflush(stream) == 0 ? NULL : output_failure(errno);
}

struct error *output_write(const char *path, FILE *otherwise, output_writer *write,
			   const void *context)
{
	struct output output = { path, otherwise };

	TRY(output_open(&output));
	return output_close(&output, write(context, output.stream));
}
