#include "object/live_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/file.h"

#define DELETED " (deleted)"
/* File times come from a clock that ticks this coarsely, at worst. */
#define FILE_CLOCK_TICK_NS (20 * NS_PER_MS)

struct wanted_file {
	const struct perf_map *map;
	uint64_t mapped_unix_ns;
	bool trusts_path; /* the path is resolved as the process would resolve it */
};

static uint64_t unix_time_of(uint64_t time_ns)
{
	return clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - time_ns);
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
	/* A stacked file system, such as overlayfs, may show other numbers than the kernel reports.
	 */
	return status->st_ino == wanted->map->inode ||
	       (wanted->trusts_path && status->st_dev != wanted->map->device && !was_touched);
}

/* A deleted file's number is soon used again, but with another generation. */
static bool has_other_generation(int fd, uint64_t generation)
{
	long found = 0;

	return generation && ioctl(fd, FS_IOC_GETVERSION, &found) == 0 &&
	       (uint32_t)found != (uint32_t)generation;
}

PRINTF_LIKE(2) static int open_if_wanted(const struct wanted_file *wanted, const char *format, ...)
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

	if (fd < 0 || fstat(fd, &status) != 0 || !is_wanted(wanted, &status) ||
	    has_other_generation(fd, wanted->map->generation))
		return -1;
	return take_fd(&fd);
}

static int open_among_descriptors(const struct wanted_file *wanted, uint32_t tid)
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
	struct wanted_file wanted = { map, unix_time_of(mapped_ns), !is_deleted };
	int fd = open_if_wanted(&wanted, "/proc/%u/root%s", tid, map->path);

	wanted.trusts_path = false;
	if (fd < 0)
		fd = open_if_wanted(&wanted, "%s", map->path);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "/proc/%u/exe", tid);
	if (fd < 0)
		fd = open_if_wanted(&wanted, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid,
				    map->start, map->start + map->size);
	return fd < 0 && is_deleted ? open_among_descriptors(&wanted, tid) : fd;
}

/* The last number on a line of /proc/PID/status. */
static uint32_t last_number(const struct buffer *status, const char *label, uint32_t otherwise)
{
	char *at = strstr((char *)status->bytes, label);

	for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
		otherwise = strtoul(at, &at, 10);
	return otherwise;
}

struct jit_home jit_home_find(uint32_t pid)
{
	SCOPED(buffer) status = { 0 };
	struct jit_home home = { .pid = pid, .owner = geteuid() };
	char path[64];

	if (error_absent(file_read(&status, "/proc/%u/status", pid))) {
		home.pid = last_number(&status, "\nNSpid:", pid);
		home.owner = last_number(&status, "\nUid:", home.owner);
	}
	snprintf(path, sizeof(path), "/proc/%u/root/tmp", pid);
	home.folder_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (home.folder_fd < 0 && home.pid == pid)
		home.folder_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return home;
}

int jit_home_open_map(const struct jit_home *home, uint64_t started_ns)
{
	char name[32];
	struct stat status;

	snprintf(name, sizeof(name), "perf-%u.map", home->pid);
	/* Anyone can write in /tmp, and an earlier owner of the pid may have left a map there. */
	if (fstatat(home->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !S_ISREG(status.st_mode) || (status.st_uid != home->owner && status.st_uid != 0) ||
	    (started_ns &&
	     timespec_ns(status.st_mtim) + FILE_CLOCK_TICK_NS < unix_time_of(started_ns)))
		return -1;
	return openat(home->folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}
