/*
 * The weight of each call from one function to another, without building a tree. A profile can have
 * millions of distinct pairs, so past a limit only the calls to its heaviest rows are kept.
 */
#pragma once

#include "tui/snapshot.h"

#define CALL_PAIRS_ALL_ROWS SIZE_MAX

/*
 * Fills snapshot->calls, heaviest first, with the calls to the first *row_limit rows in either
 * order, and with the calls to and from its subject. Lowers *row_limit if those are too many.
 */
MUST_CHECK struct error *call_pairs_sum(struct top_snapshot *snapshot,
					const struct profile *profile, struct labels *functions,
					size_t *row_limit);
