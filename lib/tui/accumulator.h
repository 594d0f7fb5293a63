/* The sums behind top's views. They are kept apart so that no key can disturb the totals. */
#pragma once

#include "profile/selection.h"
#include "tui/histogram.h"
#include "tui/stack_counts.h"

enum {
	ACCUMULATOR_RECENT_SECONDS = 5,
	ACCUMULATOR_SLICES =
		ACCUMULATOR_RECENT_SECONDS + 1 /* one for each second, and the one that has begun */
};

struct accumulator {
	struct profile whole;		 /* every sample once, by stack alone */
	struct time_histogram histogram; /* of the same */

	struct stack_counts accumulated; /* since the start or the last reset */
	struct stack_counts held;	 /* what came while it was frozen */
	struct stack_counts recent;	 /* the slices, as of the last accumulator_refresh */
	struct stack_counts slices[ACCUMULATOR_SLICES];
	uint64_t second;   /* of the newest slice */
	uint64_t reset_ns; /* when the views were last emptied */
	bool is_frozen;
	bool shows_deltas; /* recent means since the last refresh */
};

void accumulator_init(struct accumulator *accumulator, struct catalog *catalog, bool shows_deltas);
void accumulator_release(struct accumulator *accumulator);

/* Each sample is counted once, and is shown as often as it is played. */
MUST_CHECK struct error *accumulator_count(struct accumulator *accumulator,
					   const struct log_sample *samples, size_t count);
MUST_CHECK struct error *accumulator_show(struct accumulator *accumulator,
					  const struct log_sample *samples, size_t count);

/* Empties the views. */
void accumulator_reset(struct accumulator *accumulator, uint64_t now_ns);
/* While it is frozen, `accumulated` and `recent` stand still. They catch up afterwards. */
MUST_CHECK struct error *accumulator_freeze(struct accumulator *accumulator, bool is_frozen);
/* Lets the slices that are too old at this time go. */
void accumulator_age(struct accumulator *accumulator, uint64_t now_ns);
/* Makes `recent` of the slices. */
MUST_CHECK struct error *accumulator_refresh(struct accumulator *accumulator);

/* Samples a second, of late. */
double accumulator_rate(const struct accumulator *accumulator, const struct selection *selection,
			uint64_t now_ns);
