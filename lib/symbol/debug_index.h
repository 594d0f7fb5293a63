/* .debug_aranges: which unit holds which addresses, without a look at the units themselves. */
#pragma once

#include "base/table.h"
#include "symbol/debug_ranges.h"

struct unit_offset {
	uint64_t key; /* in .debug_info */
};

struct unit_offsets {
	TABLE_MEMBERS(struct unit_offset);
};

/*
 * Adds ranges whose owners are rows of `units`.
 * They are of use only if *is_complete, since some of the compilers may have left their units out.
 */
MUST_CHECK struct error *debug_index_read(struct debug_file *file, uint64_t code_start,
					  struct unit_offsets *units, struct debug_ranges *ranges,
					  bool *is_complete);
