/* Split DWARF: the units that -gsplit-dwarf leaves in .dwo files, or that dwp packs into one. */
#pragma once

#include "base/table.h"
#include "symbol/debug_ranges.h"
#include "symbol/search.h"

/* Set the first three members and zero the rest. */
struct debug_split {
	struct search *search;
	const char *program_path, *debug_path; /* in the root; the second may be NULL */
	bool has_sought_package, has_warned;
	ARRAY(struct debug_file *) files;
	struct found_files found; /* the same, which `files` owns */
	TABLE(struct split_unit) units;
};

void debug_split_release(struct debug_split *split);

/* The split unit of a skeleton unit. Gives the unit itself if it has none, or that is missing. */
MUST_CHECK struct error *debug_split_find(struct debug_split *split,
					  const struct debug_unit *skeleton,
					  struct debug_unit *out);
