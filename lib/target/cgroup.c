#include "target/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"
#include "target/threads.h"

/* The hierarchy that perf events follow: version 1 if it has the controller, else version 2. */
static struct error *find_hierarchy(char **out)
{
	AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
	struct mntent mount;
	char line[4096];

	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		bool is_version_1 =
			!strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");

		if (is_version_1 || (!*out && strcmp(mount.mnt_type, "cgroup2") == 0)) {
			free(*out);
			TRY_ALLOC(*out = strdup(mount.mnt_dir));
		}
	}
	if (!*out)
		return error_hint(error_create("no cgroup file system is mounted"),
				  "mount -t cgroup2 none /sys/fs/cgroup");
	return NULL;
}

static bool is_cgroup(const char *path)
{
	struct statfs system;

	return statfs(path, &system) == 0 &&
	       (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

struct error *cgroup_open(const char *name, char **path, int *fd)
{
	AUTO_FREE char *hierarchy = NULL;

	if (!is_cgroup(name))
		TRY(find_hierarchy(&hierarchy));
	TRY_ALLOC(*path = hierarchy ? text_format("%s/%s", hierarchy, name + (*name == '/'))
				    : strdup(name));
	*fd = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0)
		return error_hint(error_system(errno, "cannot open the cgroup %s", *path),
				  "name its folder, or its path as /proc/PID/cgroup shows it");
	return NULL;
}

static struct error *add_own_threads(const char *path, struct target_threads *threads)
{
	SCOPED(buffer) listed = { 0 };
	char *next;

	if (!error_absent(file_read(&listed, "%s/cgroup.threads", path)) &&
	    !error_absent(file_read(&listed, "%s/tasks", path)))
		return NULL;
	for (char *at = (char *)listed.bytes;; at = next) {
		uint32_t tid = strtoul(at, &next, 10);

		if (next == at)
			return NULL;
		TRY(threads_add_one(tid, threads));
	}
}

struct error *cgroup_add_threads(const char *path, struct target_threads *threads)
{
	struct error *error = add_own_threads(path, threads);
	DIR *folder = opendir(path);

	if (!folder)
		return error;
	for (struct dirent *entry; !error && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
		    !strcmp(entry->d_name, ".."))
			continue;

		AUTO_FREE char *below = text_format("%s/%s", path, entry->d_name);

		error = below ? cgroup_add_threads(below, threads) : error_no_memory();
	}
	closedir(folder);
	return error;
}
