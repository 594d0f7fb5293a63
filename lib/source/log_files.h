/* The files that SOURCEs name, with folders expanded, and in the order in which to read them. */
#pragma once

#include "base/array.h"
#include "log/part_name.h"

struct log_file {
	char *path; /* or any other SOURCE, if it is not is_log */
	bool is_in_folder;
	bool is_log; /* a regular file that begins with a block, or a part of a series that does */
	bool is_part;
	struct part_id part;
	uint64_t recording;
	uint32_t first_sequence; /* for a part, that of the first part of its series */
	size_t order;		 /* in which it was named */
	size_t group_order;	 /* the lowest of its recording */
};

struct log_files {
	ARRAY_MEMBERS(struct log_file);
};

/*
 * The files of one recording come together, earliest first; all else keeps the order of `names`.
 * Only the first part of each series is opened. A folder without a log is an error.
 */
MUST_CHECK struct error *log_files_gather(const char *const *names, size_t count,
					  struct log_files *files);
void log_files_release(struct log_files *files);

/* How many files from this index on hold the same recording: at least 1. */
size_t log_files_group_size(const struct log_files *files, size_t first);

static inline bool log_files_share_series(const struct log_file *a, const struct log_file *b)
{
	return a->is_part && b->is_part && a->part.series == b->part.series;
}

/* Sets *out to a new path of the part that follows `path` in its folder, or to NULL. */
MUST_CHECK struct error *log_files_find_next_part(const char *path, char **out);

bool log_files_is_folder(const char *name);
