/* The last column of a snapshot's rows: the functions that belong with each. */
#pragma once

#include "tui/snapshot.h"

/* The callers of each function, from the snapshot's calls. */
MUST_CHECK struct error *related_of_calls(struct top_snapshot *snapshot);
/* The functions that each object, thread, process or CPU spends its own time in. */
MUST_CHECK struct error *related_of_groups(struct top_snapshot *snapshot,
					   const struct profile *profile, struct labels *groups,
					   struct labels *functions);
/*
 * As pmcstat counts, and with the rows too: the sampled functions, or addresses if the state say
 * so, and the callers of those very samples.
 */
MUST_CHECK struct error *related_of_sampled_code(struct top_snapshot *snapshot,
						 const struct profile *profile,
						 struct labels *functions);

/* Last, when the labels are in the snapshot: makes snapshot_first_related work. */
MUST_CHECK struct error *related_chain(struct top_snapshot *snapshot);
