/* The folder that --split writes to, and the deletion of its oldest logs by --keep. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* All zeroes means a single log that is never deleted. */
struct log_rotation {
	uint64_t split_ns;   /* 0: a default that suits keep_ns */
	uint64_t keep_ns;    /* 0: no limit on age */
	uint64_t keep_bytes; /* 0: no limit on size */
};

static inline bool log_rotation_is_set(const struct log_rotation *rotation)
{
	return rotation->split_ns || rotation->keep_ns || rotation->keep_bytes;
}

/* The time that each part covers. */
uint64_t log_rotation_part_ns(const struct log_rotation *rotation);
/* The size at which a part is ended early, so that keep_bytes can be met in small steps. */
uint64_t log_rotation_part_bytes(const struct log_rotation *rotation);
/* The time that each segment should cover. A reader can skip only whole segments. */
uint64_t log_rotation_segment_ns(const struct log_rotation *rotation);

/* Not thread-safe. */
struct log_folder;

/*
 * Creates the folder if need be, and locks it: a process that deletes logs shares it with no other.
 * Parts that an earlier process with the same `writer` (see part_name.h) left count as our own.
 */
MUST_CHECK struct error *log_folder_open(const char *path, const char *writer,
					 const struct log_rotation *rotation, FILE *messages,
					 struct log_folder **out);
void log_folder_destroy(struct log_folder *folder);
DEFINE_AUTO(log_folder)

const char *log_folder_path(const struct log_folder *folder);
const char *log_folder_writer(const struct log_folder *folder);
const struct log_rotation *log_folder_rotation(const struct log_folder *folder);
/* For openat. */
int log_folder_fd(const struct log_folder *folder);

/* Counts a change in the size of the parts that are open. Those are never deleted. */
void log_folder_count_open_bytes(struct log_folder *folder, int64_t change);
/* Adds a part that is finished to those that may be deleted. */
MUST_CHECK struct error *log_folder_add(struct log_folder *folder, const char *name);
/* Deletes our oldest parts until the limits are met. */
MUST_CHECK struct error *log_folder_prune(struct log_folder *folder);
/* Deletes the finished parts of one series. */
MUST_CHECK struct error *log_folder_delete_series(struct log_folder *folder, uint32_t series);
