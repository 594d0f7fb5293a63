/* The folders and files that the header of a DWARF line table lists. */
#pragma once

#include "base/arena.h"
#include "symbol/debug_entry.h"

/* By file number; NULL where there is none. */
struct debug_paths {
	ARRAY_MEMBERS(const char *);
};

struct debug_path_lists {
	struct debug_file *file;
	struct cursor bytes;
	unsigned version, offset_size;
	const char *build_folder;
};

/* Joins each name to its folder, and keeps the result in `text`. */
MUST_CHECK struct error *debug_paths_read(struct debug_path_lists *lists, struct arena *text,
					  struct debug_paths *out);
