#include "symbol/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"

enum {
	MOST_ATTEMPTS = 8
};

static int open_in(const struct root *root, const char *path, int flags)
{
	struct open_how how = { .flags = flags | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = -1;

	/* EAGAIN: something was renamed meanwhile, so the kernel cannot vouch for a `..`. */
	for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		fd = root->sysroot ? (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how))
				   : open(path, flags | O_CLOEXEC);
		if (fd >= 0 || (errno != EAGAIN && errno != EMFILE))
			break;
		if (errno == EMFILE)
			file_raise_descriptor_limit();
	}
	return fd;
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
				  "it takes leave to search the folder, and Linux 5.6 or later");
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
	AUTO_CLOSE int place = open_in(root, path, O_PATH);
	AUTO_CLOSE int fd =
		has_contents(place) ? open_in(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY) : -1;

	return has_contents(fd) ? take_fd(&fd) : -1;
}
