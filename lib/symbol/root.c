#include "symbol/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
	MOST_LINKS = 40, /* as the kernel's MAXSYMLINKS */
	/* For /proc, JIT maps, the sink, and the events of threads and CPUs that come later. */
	LEAST_RESERVED_FDS = 12,
	RESERVED_SHARE = 8,
};

/*
 * A path that is being resolved within a root, as openat2's RESOLVE_IN_ROOT does from Linux 5.6 on.
 * The kernel is given one name at a time and follows no link, and it never sees a `..`.
 */
struct path_walk {
	int top;
	int folder;	     /* where `done` leads, or -1 for top */
	char done[PATH_MAX]; /* folders without links, each with a slash before it */
	char rest[PATH_MAX];
};

static void path_walk_release(struct path_walk *walk)
{
	cleanup_close(&walk->folder);
}

static int folder_of(const struct path_walk *walk)
{
	return walk->folder < 0 ? walk->top : walk->folder;
}

/* Starts again from the top, with `first` and then `second` in front of what is left. */
static bool restart(struct path_walk *walk, const char *first, const char *second, const char *rest)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s/%s/%s", first, second, rest);

	memcpy(walk->rest, path, sizeof(path));
	walk->done[0] = 0;
	path_walk_release(walk);
	walk->folder = -1;
	errno = ENAMETOOLONG;
	return length < PATH_MAX;
}

static bool descend(struct path_walk *walk, const char *name)
{
	int folder = openat(folder_of(walk), name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	size_t used = strlen(walk->done);

	if (folder < 0)
		return false;
	path_walk_release(walk);
	walk->folder = folder;
	snprintf(walk->done + used, sizeof(walk->done) - used, "/%s", name);
	return true;
}

static int open_below(int top, const char *path, int flags)
{
	SCOPED(path_walk) walk = { top, -1 };
	char target[PATH_MAX];
	unsigned links = 0;

	if (!restart(&walk, "", "", path))
		return -1;
	for (char *rest = walk.rest;;) {
		rest += strspn(rest, "/");

		const char *name = *rest ? strsep(&rest, "/") : ".";

		rest = rest ? rest + strspn(rest, "/") : strchr(name, 0);

		bool is_up = strcmp(name, "..") == 0;
		ssize_t length =
			is_up ? -1 : readlinkat(folder_of(&walk), name, target, sizeof(target) - 1);

		if (length >= 0 && ++links > MOST_LINKS) {
			errno = ELOOP;
			return -1;
		}
		if (is_up)
			*(strrchr(walk.done, '/') ?: walk.done) = 0;
		if (is_up || length >= 0) {
			target[MAX(length, 0)] = 0;
			if (!restart(&walk, *target == '/' ? "" : walk.done, target, rest))
				return -1;
			rest = walk.rest;
		} else if (!*rest) {
			return openat(folder_of(&walk), name, flags | O_NOFOLLOW);
		} else if (strcmp(name, ".") != 0 && !descend(&walk, name)) {
			return -1;
		}
	}
}

static int open_once(const struct root *root, const char *path, int flags)
{
	return root->sysroot ? open_below(root->fd, path, flags) : open(path, flags);
}

static int open_in(const struct root *root, const char *path, int flags)
{
	int fd = open_once(root, path, flags | O_CLOEXEC);

	if (fd >= 0 || errno != EMFILE)
		return fd;
	file_raise_descriptor_limit();
	return open_once(root, path, flags | O_CLOEXEC);
}

struct error *root_create(const char *sysroot, struct root *out)
{
	*out = (struct root){ .sysroot = sysroot, .fd = -1 };
	if (!sysroot)
		return NULL;
	out->fd = open(sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (out->fd < 0)
		return error_hint(error_system(errno, "cannot use '%s' as a sysroot", sysroot),
				  "name the folder that stands for / of the recorded machine");

	AUTO_CLOSE int top = open_in(out, "/", O_PATH);

	if (top < 0)
		return error_hint(error_system(errno, "cannot look into the sysroot %s", sysroot),
				  "you need execute permission on the folder");
	return NULL;
}

void root_release(struct root *root)
{
	if (root->sysroot)
		cleanup_close(&root->fd);
}

static bool has_contents(int fd)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

int root_open_file(const struct root *root, const char *path)
{
	/* Merely opening a device can have effects, and O_PATH opens nothing. */
	int place = open_in(root, path, O_PATH);

	if (place < 0)
		return -1;

	bool is_file = has_contents(place);

	close(place);

	AUTO_CLOSE int fd = is_file ? open_in(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY) : -1;

	return has_contents(fd) ? take_fd(&fd) : -1;
}

int root_open_folder(const struct root *root, const char *path)
{
	return open_in(root, path, O_PATH | O_DIRECTORY);
}

/* Descriptors are given out lowest first, so a new one shows that all below it are taken. */
bool descriptors_are_short(int fd)
{
	struct rlimit limit = { INT_MAX, INT_MAX };

	getrlimit(RLIMIT_NOFILE, &limit);

	int most = (int)MIN(limit.rlim_cur, INT_MAX);

	if (fd < most - MAX(most / RESERVED_SHARE, LEAST_RESERVED_FDS))
		return false;
	if (limit.rlim_cur == limit.rlim_max)
		return true;
	file_raise_descriptor_limit();
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur <= (rlim_t)most;
}
