/* The births, renamings and exits of threads, in the order in which they happened. */
#pragma once

#include "count/feed.h"
#include "count/meter.h"

struct change {
	uint64_t time_ns; /* first, as the key to sort by */
	uint32_t type;	  /* PERF_RECORD_FORK, PERF_RECORD_COMM or PERF_RECORD_EXIT */
	uint32_t parent_tid;
	struct target_thread thread;
};

struct lineage {
	struct feeds feeds;
	ARRAY(struct change) changes;
	uint64_t lost;
};

MUST_CHECK struct error *lineage_prepare(struct lineage *lineage, const struct target *target,
					 int poll_fd, bool is_prompt);
void lineage_release(struct lineage *lineage);

/* Follows a thread and its descendants, or all that runs in a cgroup or the system. */
MUST_CHECK struct error *lineage_follow(struct lineage *lineage, const struct meter *meter,
					struct perf_place place, struct taps *taps);
/* Applies each change that happened before the call. */
MUST_CHECK struct error *
lineage_replay(struct lineage *lineage,
	       struct error *(*apply)(void *context, const struct change *change), void *context);
