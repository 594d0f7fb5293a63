/* The file that a log is written to. */
#pragma once

#include "base/error.h"

/* All zeroes is one that is not open. */
struct sink_file {
	char *path;
	int fd;
	bool is_regular;
	bool was_created;
	char *old_path; /* where the file that had this name went, or NULL */
};

/*
 * Opens path, or stdout for "-". A file that has that name is kept as NAME.old, and the new one
 * is private. A device or a FIFO is written to as it is. A terminal is refused.
 */
MUST_CHECK struct error *sink_file_open(struct sink_file *file, const char *path);
/* A new file that stayed empty is removed, and the old one gets its name back. */
void sink_file_release(struct sink_file *file);

/* The error for a write that failed with this errno value. */
NEW_ERROR struct error *sink_file_failure(const char *path, int code);

/* Tells readers, until this process closes fd, that more is to come. */
void sink_file_claim(int fd);
/* Whether a living process has the regular file fd open as its sink. */
bool sink_file_has_writer(int fd);
