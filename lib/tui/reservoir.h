/*
 * A random subset of all samples, of bounded size, from which any range of time can be summed. It
 * holds every sample of a short run. Each time it fills up, it drops a random half.
 */
#pragma once

#include "profile/profile.h"

enum {
	RESERVOIR_MOST_SAMPLES = 65536
};

struct time_range {
	uint64_t from_ns;
	uint64_t until_ns; /* excluded; 0: there is no range */
};

/* All zeroes is an empty one. */
struct reservoir {
	ARRAY(struct log_sample) samples;
	unsigned short random_state[3];
	bool keeps_group; /* the last leader was kept, and so are the members that follow it */
	unsigned halvings;
};

void reservoir_release(struct reservoir *reservoir);

MUST_CHECK struct error *reservoir_add(struct reservoir *reservoir, const struct catalog *catalog,
				       const struct log_sample *samples, size_t count);

/* How many samples each one that is held stands for. */
static inline uint64_t reservoir_scale(const struct reservoir *reservoir)
{
	return UINT64_C(1) << reservoir->halvings;
}

/* Adds the samples in range to profile, scaled up. Waits are cut at both ends of the range. */
MUST_CHECK struct error *reservoir_sum(const struct reservoir *reservoir, struct time_range range,
				       struct profile *profile);
