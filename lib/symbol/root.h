/* The tree in which the paths of a log are looked up: a sysroot, or this machine's own. */
#pragma once

#include "base/error.h"

struct root {
	const char *sysroot; /* or NULL */
	int fd;		     /* -1 without a sysroot */
};

#define ROOT_OF_HOST ((const struct root){ .fd = -1 })

MUST_CHECK struct error *root_create(const char *sysroot, struct root *out);
void root_release(struct root *root);

/*
 * Opens a regular file that is not empty, or returns -1: never a device or a FIFO, and never
 * outside the sysroot, whose links and `..` resolve as they would on the machine it came from.
 */
int root_open_file(const struct root *root, const char *path);
/* Likewise a folder, with O_PATH. */
int root_open_folder(const struct root *root, const char *path);

/*
 * Whether so few descriptors are left above fd, which was just opened, that it should not be kept.
 */
bool descriptors_are_short(int fd);
