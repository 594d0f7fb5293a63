/* PERF_SAMPLE_READ: the counters that a group leader's sample carries. Private to this folder. */
#pragma once

#include "sampler/sampler_state.h"

/*
 * Adds to `out` a copy of the leader's sample for the leader, and for each member whose counter has
 * moved. Its period is the counter's change since the last sample.
 */
MUST_CHECK struct error *group_read_expand(struct sampler *sampler, struct thread *thread,
					   struct cursor counters, struct walked_sample sample,
					   struct walked_samples *out);
