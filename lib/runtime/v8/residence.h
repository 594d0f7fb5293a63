/*
 * When an object is known to have been at its address.
 *
 * A sample is walked some milliseconds after it was taken. Meanwhile the collector may have moved
 * or freed what the frame points to, and put something else there. So what is read now names a
 * frame only in these cases:
 *
 * - The object was there both before and after the sample.
 * - Two addresses in the frame agree: its closure belongs to the function that owns its bytecode or
 *   its machine code. That proves the time of this sample, as the "before" of later ones.
 * - It was there so shortly before the sample that nothing can have taken its place.
 */
#pragma once

#include "base/array.h"
#include "base/clock.h"

/* Less than it takes to collect node's smallest heap, and then to compile and call a function. */
#define V8_SHORTEST_REUSE_NS (2 * NS_PER_MS)
#define V8_RECENT_NS (100 * NS_PER_MS)

struct v8_residence {
	uint64_t since_ns, until_ns;
	uint64_t gone_ns;	    /* when it was first missed, or 0 */
	uint64_t named_ns, closure; /* of the last frame that it named */
};

static inline uint64_t v8_residence_last_ns(const struct v8_residence *residence)
{
	return MAX(residence->until_ns, residence->named_ns);
}

/* True without another look. Most frames were in the last sample too, with the same closure. */
static inline bool v8_residence_covers(const struct v8_residence *residence, uint64_t time_ns,
				       uint64_t closure)
{
	return time_ns <= residence->until_ns ||
	       (closure == residence->closure &&
		time_ns - residence->named_ns < V8_SHORTEST_REUSE_NS);
}

static inline bool v8_residence_needs_check(const struct v8_residence *residence, uint64_t time_ns,
					    uint64_t closure)
{
	return !residence->gone_ns && !v8_residence_covers(residence, time_ns, closure);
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

static inline void v8_residence_use(struct v8_residence *residence, uint64_t time_ns,
				    uint64_t closure)
{
	residence->named_ns = time_ns;
	residence->closure = closure;
}

/*
 * For a sample from between the last sight of an object and its loss: whether there was too little
 * time for another to take its place. That counts from when it last ran, since a dead object looks
 * alive until it is swept. Nothing can be read of a process that has exited, so there an object
 * that had lasted for a while is taken to have lasted to the end.
 */
static inline bool v8_residence_outlasts(const struct v8_residence *residence, uint64_t time_ns,
					 bool has_exited)
{
	if (time_ns < residence->since_ns || time_ns > residence->gone_ns)
		return false;
	return time_ns - residence->named_ns < V8_SHORTEST_REUSE_NS ||
	       (has_exited && residence->named_ns >= residence->since_ns + V8_RECENT_NS &&
		time_ns - v8_residence_last_ns(residence) < V8_RECENT_NS);
}

/*
 * Whether such a sample fits this object as well as one that has since got both of its addresses.
 */
static inline bool v8_residence_competes(const struct v8_residence *residence, uint64_t time_ns,
					 uint64_t closure)
{
	return time_ns <= residence->gone_ns && closure == residence->closure &&
	       time_ns - v8_residence_last_ns(residence) < V8_RECENT_NS;
}
