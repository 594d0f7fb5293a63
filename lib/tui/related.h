/* The last column of a snapshot's table. tui/call_pairs.h fills it for rows of functions. */
#pragma once

#include "tui/snapshot.h"

/* For each object, thread, process or CPU, the functions in which its own samples fell. */
MUST_CHECK struct error *related_of_groups(struct top_snapshot *snapshot,
					   const struct profile *profile, struct labels *groups,
					   struct labels *functions);
/*
 * Fills both the rows and their callers as pmcstat counts them: a row is a sampled function or
 * address, and its callers are those of the samples that fell in it.
 */
MUST_CHECK struct error *related_of_sampled_code(struct top_snapshot *snapshot,
						 const struct profile *profile,
						 struct labels *functions);

/* Sorts and links them for snapshot_first_related. The snapshot must have its labels by now. */
MUST_CHECK struct error *related_chain(struct top_snapshot *snapshot);
