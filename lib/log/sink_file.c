#include "log/sink_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

/* Such a name stands for a descriptor, whatever kind of file is behind it. */
static bool names_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/dev/std") ||
	       text_starts_with(path, "/proc/");
}

static struct error *clear_name(struct sink_file *file)
{
	AUTO_FREE char *old_path = NULL;
	struct stat status;

	if (lstat(file->path, &status) != 0)
		return NULL;
	/* An empty file is not worth the older log that it would replace. */
	if (status.st_size == 0 && unlink(file->path) == 0)
		return NULL;
	TRY_ALLOC(old_path = text_format("%s.old", file->path));
	if (rename(file->path, old_path) != 0)
		return error_hint(error_system(errno, "cannot keep %s as %s", file->path, old_path),
				  "move one of them away, or write the log elsewhere");
	file->old_path = TAKE(old_path);
	return NULL;
}

static struct error *open_path(struct sink_file *file)
{
	const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
	struct stat status;

	if (stat(file->path, &status) == 0 &&
	    (!S_ISREG(status.st_mode) || names_descriptor(file->path))) {
		file->fd = open(file->path, flags | O_APPEND);
	} else {
		TRY(clear_name(file));
		file->fd = open(file->path, flags | O_CREAT | O_EXCL, 0600);
		file->was_created = file->fd >= 0;
	}
	if (file->fd < 0)
		return error_hint(error_system(errno, "cannot write the log to '%s'", file->path),
				  "name a file in a folder that exists and that you may write to");
	return NULL;
}

struct error *sink_file_open(struct sink_file *file, const char *path)
{
	bool is_stdout = strcmp(path, "-") == 0;
	struct stat status;

	*file = (struct sink_file){ .fd = -1 };
	TRY_ALLOC(file->path = strdup(is_stdout ? "stdout" : path));
	if (is_stdout)
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	else
		TRY(open_path(file));
	if (file->fd < 0 || fstat(file->fd, &status) != 0)
		return error_system(errno, "cannot write the log to %s", file->path);
	if (isatty(file->fd))
		return error_hint(error_usage("a log is binary, and %s is a terminal", file->path),
				  "name a file, or pipe it into `pmcprof report -`");
	file->is_regular = S_ISREG(status.st_mode);
	if (file->is_regular)
		sink_file_claim(file->fd);
	return NULL;
}

void sink_file_release(struct sink_file *file)
{
	if (!file->path)
		return;
	if (file->was_created && lseek(file->fd, 0, SEEK_CUR) == 0) {
		if (file->old_path)
			rename(file->old_path, file->path);
		else
			unlink(file->path);
	}
	cleanup_close(&file->fd);
	free(file->path);
	free(file->old_path);
	*file = (struct sink_file){ 0 };
}

struct error *sink_file_failure(const char *path, int code)
{
	struct error *error = error_system(code, "cannot write the log to %s", path);

	if (code == EFBIG)
		return error_hint(error, "what was written still reads; raise the limit on the "
					 "size of files (ulimit -f)");
	if (code == ENOSPC || code == EDQUOT)
		return error_hint(error, "what was written still reads; make room, or write the "
					 "log elsewhere");
	return error;
}

void sink_file_claim(int fd)
{
	/* The lock guards nothing, so a refusal does no harm. */
	fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

bool sink_file_has_writer(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
