/* The longest single waits. The recorder writes a long wait in pieces, which are joined again. */
#pragma once

#include "profile/load.h"

enum {
	SINGLE_WAITS_KEPT = 20 /* of one thread at one stack */
};

struct single_wait {
	uint64_t start_ns; /* since the start of its thread's recording */
	uint64_t length_ns;
	uint32_t event;
	uint32_t thread;
	uint32_t stack;
};

/* The waits of one thread at one stack. */
struct wait_series {
	struct profile_key key;
	uint64_t count;
	uint64_t sum_ns;
	struct single_wait newest;	   /* it may go on; its length is 0 once it is counted */
	ARRAY(struct single_wait) longest; /* in no order */
};

/* All zeroes is an empty one. */
struct single_waits {
	TABLE_MEMBERS(struct wait_series);
};

void single_waits_release(struct single_waits *waits);

/* An analysis_observer. */
MUST_CHECK struct error *single_waits_see(void *waits, const struct catalog *catalog,
					  const struct catalog_input *input);
/* Counts the waits that were still going on. */
MUST_CHECK struct error *single_waits_finish(struct single_waits *waits);
