#include "log/sink_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/interrupts.h"
#include "base/text.h"

enum {
	OPEN_FLAGS = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
	FIFO_POLL_MS = 20,
	POLLS_BEFORE_NOTICE = 25,
};

/* Such a name stands for a descriptor, whatever kind of file is behind it. */
static bool names_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/dev/std") ||
	       text_starts_with(path, "/proc/");
}

static struct error *refuse_busy(const char *path)
{
	return error_hint(error_create("another recorder is writing to %s", path),
			  "give each recorder its own -o");
}

static struct error *refuse_path(const char *path, int code)
{
	struct error *error = error_system(code, "cannot write the log to '%s'", path);

	if (code == EISDIR)
		return error_hint(error, "name a file, or add --split TIME for a folder of logs");
	return error_hint(error, "name a file in a folder that exists and that you may write to");
}

/* Locks the file that is open as fd, and checks that no other recorder renamed it before that. */
static bool lock_under_name(int fd, const char *path)
{
	struct stat opened, named;

	return sink_file_lock(fd) && fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static bool is_being_written(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return fd >= 0 && sink_file_has_writer(fd);
}

/* The old file stays locked until it is renamed, so only one of several recorders can move it. */
static struct error *move_old_file(struct sink_file *file)
{
	AUTO_FREE char *old_path = NULL;
	struct stat status;

	if (lstat(file->path, &status) != 0)
		return NULL;

	AUTO_CLOSE int fd = open(file->path, OPEN_FLAGS);
	bool has_vanished = fd < 0 && errno == ENOENT && !S_ISLNK(status.st_mode);

	if (fd >= 0 ? !lock_under_name(fd, file->path)
		    : has_vanished || is_being_written(file->path))
		return refuse_busy(file->path);
	/* An empty file should not replace an older log. */
	if (lstat(file->path, &status) == 0 && status.st_size == 0 && unlink(file->path) == 0)
		return NULL;
	TRY_ALLOC(old_path = text_format("%s.old", file->path));
	if (is_being_written(old_path))
		return refuse_busy(old_path);
	if (rename(file->path, old_path) != 0)
		return error_hint(error_system(errno, "cannot keep %s as %s", file->path, old_path),
				  "move one of them away, or write the log elsewhere");
	file->old_path = TAKE(old_path);
	return NULL;
}

static struct error *create_file(struct sink_file *file)
{
	TRY(move_old_file(file));
	file->fd = open(file->path, O_RDWR | O_CLOEXEC | O_CREAT | O_EXCL, 0600);
	if (file->fd < 0)
		return errno == EEXIST ? refuse_busy(file->path) : refuse_path(file->path, errno);
	if (!lock_under_name(file->fd, file->path))
		return refuse_busy(file->path);
	file->was_created = true;
	return NULL;
}

/* A blocking open of a FIFO could not be interrupted, since the caller may have signals blocked. */
static struct error *open_existing(struct sink_file *file, bool is_fifo, FILE *messages)
{
	SCOPED(interrupts) interrupts = { 0 };

	TRY(interrupts_catch(&interrupts));
	for (unsigned polls = 0; (file->fd = open(file->path, OPEN_FLAGS | O_APPEND)) < 0;
	     polls++) {
		if (errno != ENXIO || !is_fifo)
			return refuse_path(file->path, errno);
		if (polls == POLLS_BEFORE_NOTICE)
			notice(messages, "waiting for a reader of %s", file->path);
		poll(&(struct pollfd){ interrupts.fd, POLLIN }, 1, FIFO_POLL_MS);
		if (interrupts_take(&interrupts))
			return error_hint(
				error_create("interrupted before %s had a reader", file->path),
				"start one first, as in: pmcprof report %s", file->path);
	}
	fcntl(file->fd, F_SETFL, O_APPEND);
	return NULL;
}

static struct error *open_stdout(struct sink_file *file)
{
	int flags = fcntl(STDOUT_FILENO, F_GETFL);
	struct stat status;

	/*
	 * If it was closed, descriptor 1 may by now be an eventfd or the like, which has no type.
	 */
	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY || fstat(STDOUT_FILENO, &status) != 0 ||
	    !(status.st_mode & S_IFMT))
		return error_hint(error_create("cannot write the log to stdout: it is closed, or "
					       "not open for writing"),
				  "redirect it to a file or a pipe, or name a file with -o");
	file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	return NULL;
}

struct error *sink_file_open(struct sink_file *file, const char *path, FILE *messages)
{
	bool is_stdout = strcmp(path, "-") == 0;
	struct stat status;

	*file = (struct sink_file){ .fd = -1 };
	TRY_ALLOC(file->path = strdup(is_stdout ? "stdout" : path));
	if (is_stdout)
		TRY(open_stdout(file));
	else if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || names_descriptor(path)))
		TRY(open_existing(file, S_ISFIFO(status.st_mode), messages));
	else
		TRY(create_file(file));
	if (file->fd < 0 || fstat(file->fd, &status) != 0)
		return error_system(errno, "cannot write the log to %s", file->path);
	if (isatty(file->fd))
		return error_hint(error_usage("a log is binary, and %s is a terminal", file->path),
				  "name a file, or pipe it into `pmcprof report -`");
	file->is_regular = S_ISREG(status.st_mode);
	if ((file->is_regular || S_ISFIFO(status.st_mode)) && !sink_file_lock(file->fd))
		return refuse_busy(file->path);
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

int sink_file_truncate(const struct sink_file *file)
{
	return ftruncate(file->fd, 0) == 0 && lseek(file->fd, 0, SEEK_SET) == 0 ? 0 : errno;
}

struct error *sink_file_check_exists(int fd, const char *path)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_nlink)
		return NULL;

	struct error *error =
		error_create("%s was deleted or replaced while it was being written", path);

	error->code = ENOENT;
	return error_hint(error, "its samples are gone; record again");
}

struct error *sink_file_verify(const struct sink_file *file, uint64_t written_bytes)
{
	struct stat status;
	char first = 0;

	/* A file that we were given open, such as a temporary one, need not have a name. */
	if (file->was_created)
		TRY(sink_file_check_exists(file->fd, file->path));
	if (!file->is_regular || !written_bytes || fstat(file->fd, &status) != 0)
		return NULL;
	/* A write after another process has truncated the file leaves a hole of zeroes. */
	if ((uint64_t)status.st_size < written_bytes ||
	    (pread(file->fd, &first, 1, 0) == 1 && file->was_created && !first))
		return error_hint(
			error_create("%s was truncated while it was being written", file->path),
			"give each recorder its own -o, and rotate logs with --split");
	return NULL;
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

bool sink_file_lock(int fd)
{
	return fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0 ||
	       (errno != EAGAIN && errno != EACCES);
}

bool sink_file_has_writer(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
