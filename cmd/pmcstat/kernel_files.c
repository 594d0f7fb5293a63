#include "pmcstat/kernel_files.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

static struct error *look_for(const char *folder, const char *name, char **out)
{
	AUTO_FREE char *path = NULL;

	TRY_ALLOC(path = text_format("%s/%s", folder, name));
	if (!*out && access(path, F_OK) == 0)
		*out = TAKE(path);
	return NULL;
}

struct error *kernel_files_find(const char *root, const char *path, struct kernel_files *out)
{
	AUTO_FREE char *whole = NULL;
	struct stat status;

	TRY_ALLOC(whole = root ? text_format("%s/%s", root, path + (*path == '/')) : strdup(path));
	if (stat(whole, &status) != 0)
		return error_hint(
			error_system(errno, "cannot find the kernel at %s", whole),
			"-k names the folder of vmlinux and the modules, within that of -r");
	if (!S_ISDIR(status.st_mode))
		TRY_ALLOC(out->image = strdup(whole));
	TRY_ALLOC(out->folder = strdup(out->image ? dirname(whole) : whole));
	TRY(look_for(out->folder, "vmlinux", &out->image));
	TRY(look_for(out->folder, "kallsyms", &out->symbols));
	return out->image ? NULL : look_for(out->folder, "System.map", &out->symbols);
}

void kernel_files_release(struct kernel_files *files)
{
	free(files->folder);
	free(files->image);
	free(files->symbols);
}
