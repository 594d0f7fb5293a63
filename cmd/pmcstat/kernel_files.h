/* What -k names. */
#pragma once

#include "base/error.h"

struct kernel_files {
	char *folder;
	char *image;   /* or NULL */
	char *symbols; /* or NULL */
};

/* path is a folder or the image in one, and lies under root unless that is NULL. */
MUST_CHECK struct error *kernel_files_find(const char *root, const char *path,
					   struct kernel_files *out);
void kernel_files_release(struct kernel_files *files);
