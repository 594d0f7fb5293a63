/*
 * A thread that notes when files change. Samples are unwound well after they are taken, and by
 * then the lines of a JIT map no longer show which of them came before a sample.
 */
#pragma once

#include "symbol/jit_map.h"

struct file_watcher;
struct watched_file;

/* The thread starts with the first file. Destroy the files before the watcher. */
MUST_CHECK struct error *file_watcher_create(struct file_watcher **out);
void file_watcher_destroy(struct file_watcher *watcher);

/* fd must stay open meanwhile. What the file holds already is a change, made after since_ns. */
MUST_CHECK struct error *watched_file_create(struct file_watcher *watcher, int fd,
					     uint64_t since_ns, struct watched_file **out);
void watched_file_destroy(struct watched_file *file);

struct file_changes {
	ARRAY_MEMBERS(struct file_change);
};

/* All changes since the last call, up to this moment, for the caller to free. */
struct file_changes watched_file_take_changes(struct watched_file *file);
