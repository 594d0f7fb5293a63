#include "compare/kept_logs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/text.h"

#define LOG_NAME "compare-run-%06zu.pmc"
#define LOG_PATTERN "compare-run-+([0-9]).pmc"

static void delete_old_logs(const char *path)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (fnmatch(LOG_PATTERN, entry->d_name, FNM_EXTMATCH) == 0)
			unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}

static struct error *make_folder(const char *path)
{
	struct error *error = file_make_folders(path);

	return error ? error_hint(error, "name another folder for the logs with -o") : NULL;
}

struct error *kept_logs_open(struct kept_logs *logs, const char *folder)
{
	TRY(make_folder(folder));
	logs->lock_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (logs->lock_fd < 0)
		return error_hint(error_system(errno, "cannot keep the logs in '%s'", folder),
				  "name another folder with -o");
	if (flock(logs->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return error_hint(error_create("another comparison is writing to %s", folder),
				  "give each its own -o");
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		TRY_ALLOC(logs->folders[side] =
				  text_format("%s/%s", folder, diff_side_names[side]));
		TRY(make_folder(logs->folders[side]));
		delete_old_logs(logs->folders[side]);
	}
	return NULL;
}

void kept_logs_release(struct kept_logs *logs)
{
	cleanup_close(&logs->lock_fd);
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		free(logs->folders[side]);
		free(logs->paths[side]);
	}
}

struct error *kept_logs_name_pair(struct kept_logs *logs, size_t number)
{
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		free(logs->paths[side]);
		TRY_ALLOC(logs->paths[side] =
				  text_format("%s/" LOG_NAME, logs->folders[side], number));
	}
	return NULL;
}

void kept_logs_discard_pair(const struct kept_logs *logs)
{
	for (size_t side = 0; side < DIFF_SIDES; side++)
		if (logs->paths[side])
			unlink(logs->paths[side]);
}
