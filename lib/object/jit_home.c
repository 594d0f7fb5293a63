#include "object/jit_home.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "object/live_files.h"
#include "symbol/jit_map.h"
#include "symbol/root.h"

/* The last number on a line of /proc/PID/status. */
static uint32_t last_number(const struct buffer *status, const char *label, uint32_t otherwise)
{
	char *at = strstr((char *)status->bytes, label);

	for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
		otherwise = strtoul(at, &at, 10);
	return otherwise;
}

static void read_status(struct jit_home *home)
{
	SCOPED(buffer) status = { 0 };

	if (error_absent(file_read(&status, "/proc/%u/status", home->pid))) {
		home->own_pid = last_number(&status, "\nNSpid:", home->own_pid);
		home->owner = last_number(&status, "\nUid:", home->owner);
	}
}

static int open_in_root_of(uint32_t pid, const char *path,
			   int (*open_in)(const struct root *, const char *))
{
	SCOPED(root) root = { 0 };
	char top[32];

	snprintf(top, sizeof(top), "/proc/%u/root", pid);
	return error_absent(root_create(top, &root)) ? open_in(&root, path) : -1;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct jit_home jit_home_find(uint32_t pid, const struct jit_home *parent)
{
	struct jit_home home = { pid, pid, parent ? parent->owner : geteuid() };
	AUTO_CLOSE int tmp = open_in_root_of(pid, "/tmp", root_open_folder);
	struct stat theirs, ours;

	read_status(&home);
	if (tmp < 0)
		home.shares_our_tmp =
			home.own_pid == pid &&
			(!parent || (parent->shares_our_tmp && parent->own_pid == parent->pid));
	else
		home.shares_our_tmp = fstat(tmp, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
				      is_same_file(&theirs, &ours);
	home.tmp_fd = home.shares_our_tmp ? -1 : take_fd(&tmp);
	return home;
}

void jit_home_release(struct jit_home *home)
{
	cleanup_close(&home->tmp_fd);
}

/* A process may change its user after we have first looked. */
static bool is_owner(struct jit_home *home, uid_t user)
{
	if (user != home->owner)
		read_status(home);
	return user == home->owner;
}

/*
 * Anyone can write in /tmp, and an earlier process with this pid may have left a map there. A
 * server may make its map as root and then drop that, but a link to a file of root's is a trap.
 */
static bool is_own_map(struct jit_home *home, const struct stat *status, bool is_linked,
		       uint64_t started_ns)
{
	return S_ISREG(status->st_mode) &&
	       perf_time_of(status->st_mtim) + FILE_CLOCK_TICK_NS >= started_ns &&
	       ((status->st_uid == 0 && !is_linked && status->st_nlink <= 1) ||
		is_owner(home, status->st_uid));
}

int jit_home_open_map(struct jit_home *home, uint64_t started_ns, int held_fd)
{
	AUTO_CLOSE int fd = -1;
	struct stat status, held = { 0 };
	struct phrase path = jit_map_path(home->own_pid);
	int folder = home->shares_our_tmp ? AT_FDCWD : home->tmp_fd;
	const char *name = home->shares_our_tmp ? path.text : basename(path.text);

	if (held_fd >= 0)
		fstat(held_fd, &held);
	errno = 0;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    is_same_file(&status, &held))
		return -1;

	bool is_linked = S_ISLNK(status.st_mode);

	if (is_linked && is_owner(home, status.st_uid))
		fd = open_in_root_of(home->pid, path.text, root_open_file);
	else if (is_own_map(home, &status, false, started_ns))
		fd = openat(folder, name,
			    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	/* The name may lead elsewhere by now, so what counts is the file that was opened. */
	if (fd < 0 || fstat(fd, &status) != 0 || is_same_file(&status, &held) ||
	    !is_own_map(home, &status, is_linked, started_ns))
		return -1;
	return take_fd(&fd);
}
