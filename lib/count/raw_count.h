/* From the kernel's values to scaled counts. */
#pragma once

#include "count/evlist.h"

/* One event's count before scaling. They come in arrays of evlist->width, one for each evsel. */
struct raw_count {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t wanted_ns; /* how long it should have run; the value is scaled up to this */
	uint64_t missed_ns; /* run without the event: lowers the coverage, but is not scaled for */
	unsigned counter_count; /* 0: the event does not exist there */
	bool is_in_error;	/* see struct counter_fd */
};

/* What counters are attached to. */
enum count_scope {
	SCOPE_THREAD,
	SCOPE_THREAD_ON_CPUS,
	SCOPE_CPU,
};

/*
 * Gathers the counters of one thread or CPU into zeroed counts; raw_counts_finish completes them.
 */
void raw_count_add_values(struct raw_count *count, const struct counter_values *values);
void raw_counts_finish(const struct evlist *evlist, enum count_scope scope,
		       struct raw_count *counts);

/* Adds what has been counted since the start by one set, or by one thread's sets on each CPU. */
void raw_counts_add_sets(const struct evlist *evlist, struct raw_count *sums,
			 struct counter_set *const *sets, size_t set_count);
void raw_counts_add(const struct evlist *evlist, struct raw_count *sums,
		    const struct raw_count *more);
void raw_counts_subtract(const struct evlist *evlist, struct raw_count *sums,
			 const struct raw_count *less);
/* Fills `shown` with the part of `now` that the span covers, and then copies `now` to `last`. */
void raw_counts_over(const struct evlist *evlist, enum count_span span, const struct raw_count *now,
		     struct raw_count *last, struct raw_count *shown);

struct count raw_count_scale(const struct evsel *evsel, const struct raw_count *raw);
