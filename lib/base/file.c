#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
	READ_BYTES = 4096,
	LARGEST_SMALL_FILE_BYTES = 256 << 20
};

static struct error *read_formatted(struct buffer *contents, const char *format, va_list arguments)
{
	char path[PATH_MAX];

	vsnprintf(path, sizeof(path), format, arguments);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_system(errno, "cannot open %s", path);
	for (contents->size = 0; contents->size <= LARGEST_SMALL_FILE_BYTES;) {
		uint8_t *room;

		TRY_ALLOC(room = buffer_room(contents, READ_BYTES));

		ssize_t got =
			TEMP_FAILURE_RETRY(read(fd, room, contents->capacity - contents->size));

		if (got < 0)
			return error_system(errno, "cannot read %s", path);
		if (got == 0) {
			*room = 0;
			return NULL;
		}
		contents->size += got;
	}
	return error_system(EFBIG, "cannot read %s", path);
}

struct error *file_read(struct buffer *contents, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);

	struct error *error = read_formatted(contents, path_format, arguments);

	va_end(arguments);
	return error;
}

int64_t file_read_number(int64_t otherwise, const char *path_format, ...)
{
	SCOPED(buffer) contents = { 0 };
	va_list arguments;
	char *end;

	va_start(arguments, path_format);

	bool was_read = error_absent(read_formatted(&contents, path_format, arguments));

	va_end(arguments);
	if (!was_read || !contents.bytes)
		return otherwise;

	int64_t value = strtoll((char *)contents.bytes, &end, 10);

	return end == (char *)contents.bytes ? otherwise : value;
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (wrote < 0)
			return errno;
		done += wrote;
	}
	return 0;
}

struct error *file_open_output(const char *path, FILE *otherwise, FILE **out)
{
	*out = !path || strcmp(path, "-") == 0 ? otherwise : fopen(path, "we");
	if (!*out)
		return error_hint(error_system(errno, "cannot write %s", path),
				  "name a file in a folder that exists and that you may write to");
	return NULL;
}

/* stdio keeps no errno for an earlier failed write, so write again to learn the cause. */
static int failure_of(FILE *stream)
{
	struct pollfd output = { fileno(stream) };

	if (poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)))
		return EPIPE;
	return write(output.fd, "\n", 1) < 0 ? errno : EIO;
}

struct error *file_close_output(FILE *stream, const char *path)
{
	bool is_standard = stream == stdout || stream == stderr;
	int code = fflush(stream) != 0 ? errno : ferror(stream) ? failure_of(stream) : 0;

	if (is_standard)
		clearerr(stream);
	else if (fclose(stream) != 0 && !code)
		code = errno;
	if (code)
		return error_hint(
			error_system(code, "cannot write %s", is_standard ? "the output" : path),
			"it is incomplete: make room, or write it elsewhere");
	return NULL;
}

struct error *file_make_folders(const char *path)
{
	AUTO_FREE char *prefix = NULL;
	struct stat status;

	TRY_ALLOC(prefix = strdup(path));
	for (char *end = prefix; *end;) {
		end = strchrnul(end + 1, '/');

		char separator = *end;

		*end = 0;
		if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
			return error_system(errno, "cannot create the folder %s", prefix);
		*end = separator;
	}
	if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return error_system(ENOTDIR, "cannot use '%s' as a folder", path);
	return NULL;
}

void file_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

void file_reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			return;
}
