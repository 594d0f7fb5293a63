/*
 * When an object is known to have been at its address.
 *
 * A sample is walked some milliseconds after it was taken. Meanwhile the collector may have moved
 * or freed what the frame points to, and put something else there. So what is read now names a
 * frame only in two cases:
 *
 * - The object was there both before and after the sample.
 * - Two addresses in the frame agree: its closure belongs to the function that owns its bytecode or
 *   its machine code. That proves the time of this sample, as the "before" of later ones.
 */
#pragma once

#include "base/clock.h"

struct v8_residence {
	uint64_t since_ns, until_ns;
	uint64_t gone_ns; /* when it was first missed, or 0 */
	uint64_t closure; /* of the last frame that it named */
};

static inline bool v8_residence_needs_check(const struct v8_residence *residence, uint64_t time_ns)
{
	return time_ns > residence->until_ns && !residence->gone_ns;
}

/* Notes the result of a look that began at started_ns. */
static inline void v8_residence_note(struct v8_residence *residence, bool is_in_place,
				     uint64_t started_ns)
{
	if (is_in_place)
		residence->until_ns = started_ns;
	else
		residence->gone_ns = clock_perf_ns();
}

/*
 * Whether a sample from between the last sight of an object and its loss ran in that object. Either
 * the frame has the same closure as before, or the place is empty and there was too little time for
 * another object to come and go.
 */
static inline bool v8_residence_outlasts(const struct v8_residence *residence, uint64_t time_ns,
					 uint64_t closure, bool is_vacant)
{
	return residence->since_ns <= time_ns && time_ns <= residence->gone_ns &&
	       (closure == residence->closure ||
		(is_vacant && time_ns - residence->until_ns < 100 * NS_PER_MS));
}
