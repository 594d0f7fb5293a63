/* The file, FIFO or stdout that a single log is written to. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* All zeroes is one that is not open. */
struct sink_file {
	char *path;
	int fd;
	bool is_regular;
	bool was_created;
	char *old_path; /* what the previous file of this name was renamed to, or NULL */
};

/*
 * Opens path, or stdout for "-". An existing file is renamed to NAME.old, and the new one has mode
 * 0600. A device or a FIFO is written to as it is. A terminal is refused, and so is a file that
 * another recorder is writing. A FIFO's reader is awaited until SIGINT, SIGTERM or SIGHUP.
 */
MUST_CHECK struct error *sink_file_open(struct sink_file *file, const char *path, FILE *messages);
/* A new file that stayed empty is removed, and the old one gets its name back. */
void sink_file_release(struct sink_file *file);

/* Empties a regular file, to write it anew. Returns 0 or an errno value. */
int sink_file_truncate(const struct sink_file *file);
/* Fails if another process has deleted the file, or cut it to less than written_bytes. */
MUST_CHECK struct error *sink_file_verify(const struct sink_file *file, uint64_t written_bytes);
/* Fails, with the code ENOENT, if the file that is open as fd has been deleted. */
MUST_CHECK struct error *sink_file_check_exists(int fd, const char *path);

/* The error for a write that failed with this errno value. */
NEW_ERROR struct error *sink_file_failure(const char *path, int code);

/*
 * Takes a POSIX write lock, which tells readers and other recorders that the log is still growing.
 * False only if another process holds the lock: a file system without locks is no reason to fail.
 */
bool sink_file_lock(int fd);
/* Whether a process holds that lock. */
bool sink_file_has_writer(int fd);
