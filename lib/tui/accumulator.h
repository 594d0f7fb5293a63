/*
 * All that top keeps of the samples. The totals are apart from what the views show, so that a
 * reset, a pause or a seek cannot change them.
 */
#pragma once

#include "tui/histogram.h"
#include "tui/recent_samples.h"
#include "tui/reservoir.h"
#include "tui/stack_counts.h"

struct accumulator {
	struct catalog *catalog;
	/* For pmcstat: the totals keep whole stacks, and "recent" means since the last refresh. */
	bool is_for_pmcstat;

	/* Each sample once. */
	struct profile totals; /* a stack is cut down to its root and its innermost frame */
	struct time_histogram histogram;
	struct reservoir reservoir;

	/* The samples that have been played since the start or the last reset. */
	struct stack_counts accumulated;
	struct recent_samples recent;
	struct stack_counts open_delta; /* for pmcstat: since the last refresh */
	struct stack_counts last_delta; /* and between the last two */

	struct sample_list
		live_heap; /* the samples of heap-live, as player_list_live_heap left them */

	/* While a live view is paused. */
	bool is_frozen;
	uint64_t frozen_ns;
	struct stack_counts pending; /* goes into `accumulated` afterwards */
	struct recent_samples frozen_recent;
};

void accumulator_init(struct accumulator *accumulator, struct catalog *catalog,
		      bool is_for_pmcstat);
void accumulator_release(struct accumulator *accumulator);

/* Adds to the totals: call it once for each sample. */
MUST_CHECK struct error *accumulator_count(struct accumulator *accumulator,
					   const struct log_sample *samples, size_t count);
/* Adds to the views: call it each time a sample is played. */
MUST_CHECK struct error *accumulator_show(struct accumulator *accumulator,
					  const struct log_sample *samples, size_t count);

/* Empties the views. */
void accumulator_reset(struct accumulator *accumulator, uint64_t now_ns);
/* While it is frozen, the views do not change. They catch up afterwards. */
MUST_CHECK struct error *accumulator_freeze(struct accumulator *accumulator, bool is_frozen,
					    uint64_t now_ns);
/* Makes open_delta the last_delta, and starts a new one. */
void accumulator_end_delta(struct accumulator *accumulator);

/* Adds the recent samples to profile, and says how much time they cover. */
MUST_CHECK struct error *accumulator_sum_recent(const struct accumulator *accumulator,
						uint64_t now_ns, struct profile *profile,
						uint64_t *length_ns);
