/*
 * A thread that existed before we attached, with the events that its descendants inherit. With
 * attr.inherit_stat, each descendant writes its own counts in a PERF_RECORD_READ as it exits.
 */
#pragma once

#include "count/evlist.h"
#include "count/raw_count.h"
#include "target/sideband.h"

struct root_thread {
	uint32_t tid;
	struct sideband_fds task_fds; /* for PERF_RECORD_FORK, _COMM and _EXIT */
	struct counter_sets
		sets; /* one for each CPU, as an inherited event has no ring otherwise */
	/*
	 * One for each counter, tagged with its evsel. An exiting thread writes to the rings of all
	 * CPUs, and the kernel serialises only the writes of one counter.
	 */
	struct ring_set rings;
	size_t living_descendants;
	struct raw_count reported[]; /* the sum over the descendants that have exited */
};

/* What one counter counted in one thread. A thread that exits gives one for each of the rings. */
struct exit_count {
	struct root_thread *root;
	size_t evsel;
	struct target_thread thread; /* without a name */
	struct counter_values values;
};

struct exit_counts {
	ARRAY_MEMBERS(struct exit_count);
};

/*
 * The size of each ring if this many threads are to have exit counts, or 0 if they cannot: for lack
 * of descriptors, or because the kernel accepts inherit_stat but writes nothing, as 6.1 does.
 */
size_t exit_counts_ring_bytes(const struct evlist *evlist, size_t root_count);

MUST_CHECK struct error *root_thread_create(const struct evlist *evlist, uint32_t tid,
					    struct root_thread **out);
void root_thread_destroy(struct root_thread *root);
/* Opens the inherited counters and their rings. Of `rings`, the size and the wakeup are used. */
MUST_CHECK struct error *root_thread_open_counters(struct root_thread *root, struct evlist *evlist,
						   struct ring_options rings, int poll_fd);
/* Adds the exit counts that are waiting. */
MUST_CHECK struct error *root_thread_drain(struct root_thread *root, struct exit_counts *counts,
					   uint64_t *lost);
