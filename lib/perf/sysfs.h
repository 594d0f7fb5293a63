/* Folders in sysfs and tracefs, whose entries users may name in any letter case. */
#pragma once

#include "base/array.h"

struct sysfs_names {
	ARRAY_MEMBERS(char *);
};

/* Adds the entries, sorted, except those with a leading dot. A missing folder has none. */
MUST_CHECK PRINTF_LIKE(2) struct error *sysfs_list(struct sysfs_names *names,
						   const char *path_format, ...);
/* The entry as it is really spelt, or NULL. */
const char *sysfs_names_find(const struct sysfs_names *names, const char *name);
void sysfs_names_release(struct sysfs_names *names);

/* Cuts off the spaces and line ends around a file's contents or a typed word. */
char *trim_in_place(char *text);
