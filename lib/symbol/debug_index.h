/* .debug_aranges: which unit holds which addresses, without a look at the units themselves. */
#pragma once

#include "base/table.h"
#include "symbol/debug_ranges.h"

/*
 * Adds ranges whose owners are rows of `units`, a table of the units' offsets as uint64_t.
 * They are of use only if *is_complete: compilers may leave the index out, each for its own units.
 */
MUST_CHECK struct error *debug_index_read(struct debug_file *file, uint64_t code_start,
					  struct table *units, struct debug_ranges *ranges,
					  bool *is_complete);
