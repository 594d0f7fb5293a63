#include "../support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "symbol/root.h"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	return remove(path);
}

static void make_file(int top, const char *path)
{
	AUTO_CLOSE int fd = openat(top, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(write(fd, "x", 1), 1);
}

/* Takes fd. 0 unless it is a regular file. */
static ino_t inode_of(int fd)
{
	AUTO_CLOSE int owned = fd;
	struct stat status;

	return fstat(owned, &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

static void paths_resolve_as_with_the_kernels_resolve_in_root(void **state)
{
	static const char *const links[][2] = {
		{ "absolute", "/a/b" }, { "a/up", "../../../.." },     { "a/b/back", "../file" },
		{ "loop", "loop" },	{ "a/twice", "/absolute/.." }, { "a/b/out", "/etc/passwd" },
	};
	static const char *const parts[] = { "a",    "b",     "file", "..",   ".",   "",
					     "loop", "twice", "up",   "back", "out", "absolute" };
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	char top[] = "/tmp/pmcprof-root-XXXXXX";
	SCOPED(root) root = { 0 };
	uint64_t seed = 1;
	unsigned found = 0;

	if (syscall(SYS_openat2, -1, "", &how, sizeof(how)) < 0 && errno != ENOENT) {
		print_message("there is no openat2 to compare with\n");
		skip();
	}
	assert_ok(root_create(mkdtemp(top), &root));
	require(mkdirat(root.fd, "a", 0700) == 0 && mkdirat(root.fd, "a/b", 0700) == 0);
	make_file(root.fd, "file");
	make_file(root.fd, "a/file");
	make_file(root.fd, "a/b/file");
	for (size_t i = 0; i < COUNT_OF(links); i++)
		require(symlinkat(links[i][1], root.fd, links[i][0]) == 0);
	for (int round = 0; round < 5000; round++) {
		char path[128], *end = path;
		int fd;

		for (uint64_t left = random_below(&seed, 6); left; left--)
			end += sprintf(end, "/%s", parts[random_below(&seed, COUNT_OF(parts))]);
		stpcpy(end, (const char *[]){ "/file", "/back", "/out" }[random_below(&seed, 3)]);
		/* The kernel gives up on `..` if anything on the machine is renamed meanwhile. */
		do
			fd = (int)syscall(SYS_openat2, root.fd, path, &how, sizeof(how));
		while (fd < 0 && errno == EAGAIN);

		ino_t expected = inode_of(fd);

		if (inode_of(root_open_file(&root, path)) != expected)
			fail_msg("%s", path);
		found += expected != 0;
	}
	assert_true(found > 500);
	nftw(top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_resolve_as_with_the_kernels_resolve_in_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
