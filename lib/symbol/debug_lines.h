/* The line table of one DWARF unit, in a compact form. All zeroes is one that is yet to be read. */
#pragma once

#include "symbol/debug_paths.h"
#include "symbol/debug_ranges.h"

struct debug_line {
	uint32_t file;
	uint32_t line;
	uint32_t discriminator; /* tells the basic blocks of one line apart */
};

struct debug_lines {
	bool were_read;
	struct debug_ranges ranges;
	ARRAY(struct debug_line) rows;
	struct debug_paths files;
};

/* Reads the table unless it was read before. The paths are kept in `paths`. */
MUST_CHECK struct error *debug_lines_read(struct debug_lines *lines, const struct debug_unit *unit,
					  struct arena *paths);
void debug_lines_release(struct debug_lines *lines);

/* Line 0 if there is none. */
struct debug_line debug_lines_find(const struct debug_lines *lines, uint64_t address);
/* NULL if there is no file of that number. */
const char *debug_lines_file(const struct debug_lines *lines, uint64_t number);
