#include "object/live_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"

#define DELETED " (deleted)"

struct wanted_file {
	const struct perf_map *map;
	uint64_t mapped_unix_ns;
	bool lacked_descriptor;
	bool trusts_path; /* the path is resolved as the process would resolve it */
};

static uint64_t unix_time_of(uint64_t time_ns)
{
	return time_ns == UINT64_MAX ? UINT64_MAX
				     : clock_read_ns(CLOCK_REALTIME) - (clock_perf_ns() - time_ns);
}

uint64_t perf_time_of(struct timespec file_time)
{
	uint64_t boot_unix_ns = unix_time_of(0);

	return timespec_ns(file_time) - MIN(timespec_ns(file_time), boot_unix_ns);
}

size_t live_path_length(const char *path)
{
	size_t length = strlen(path);
	size_t suffix = strlen(DELETED);

	return length > suffix && !strcmp(path + length - suffix, DELETED) ? length - suffix
									   : length;
}

/* Times in the future come from another machine's clock, and say nothing. */
static bool is_since(struct timespec time, uint64_t unix_ns)
{
	return timespec_ns(time) > unix_ns && timespec_ns(time) <= clock_read_ns(CLOCK_REALTIME);
}

static bool is_wanted(const struct wanted_file *wanted, const struct stat *status)
{
	bool was_touched = is_since(status->st_ctim, wanted->mapped_unix_ns);

	if (!S_ISREG(status->st_mode) ||
	    (was_touched && is_since(status->st_mtim, wanted->mapped_unix_ns)))
		return false;
	/* On overlayfs, stat may give another device and inode than PERF_RECORD_MMAP2. */
	return status->st_ino == wanted->map->inode ||
	       (wanted->trusts_path && status->st_dev != wanted->map->device && !was_touched);
}

/* A deleted file's inode number is soon used again, but with another i_generation. */
static bool has_other_generation(int fd, uint64_t generation)
{
	long found = 0;

	return generation && ioctl(fd, FS_IOC_GETVERSION, &found) == 0 &&
	       (uint32_t)found != (uint32_t)generation;
}

PRINTF_LIKE(2) static int open_if_wanted(struct wanted_file *wanted, const char *format, ...)
{
	char path[PATH_MAX + 64];
	struct stat status;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	/* Look first, since merely opening a device can act on it. */
	if (stat(path, &status) != 0 || !is_wanted(wanted, &status))
		return -1;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	wanted->lacked_descriptor |= fd < 0 && errno == EMFILE;
	if (fd < 0 || fstat(fd, &status) != 0 || !is_wanted(wanted, &status) ||
	    has_other_generation(fd, wanted->map->generation))
		return -1;
	return take_fd(&fd);
}

static int open_among_descriptors(struct wanted_file *wanted, uint32_t tid)
{
	enum {
		MOST_TRIED = 1024
	};
	char path[64];
	int fd = -1;

	snprintf(path, sizeof(path), "/proc/%u/fd", tid);

	DIR *folder = opendir(path);
	const struct dirent *entry;

	for (int tried = 0; folder && fd < 0 && tried < MOST_TRIED && (entry = readdir(folder));
	     tried++)
		fd = open_if_wanted(wanted, "%s/%s", path, entry->d_name);
	if (folder)
		closedir(folder);
	return fd;
}

int live_file_open(uint32_t tid, const struct perf_map *map, uint64_t mapped_ns)
{
	bool is_deleted = map->path[live_path_length(map->path)];
	struct wanted_file wanted = { map, unix_time_of(mapped_ns), .trusts_path = !is_deleted };
	int fd = open_if_wanted(&wanted, "/proc/%u/root%s", tid, map->path);

	wanted.trusts_path = false;
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s", map->path);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "/proc/%u/exe", tid);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
				    map->start, map->start + map->size);
	if (fd < 0 && is_deleted)
		fd = open_among_descriptors(&wanted, tid);
	errno = wanted.lacked_descriptor ? EMFILE : ENOENT;
	return fd;
}
