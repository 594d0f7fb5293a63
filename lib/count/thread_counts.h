/*
 * Each thread's own counts. There are two ways to get them:
 *
 * - Exit counts (count/root_thread.h) are exact, but come only when the thread exits.
 * - Counters opened on the thread itself can be read at any time, but start only once we have
 *   seen its PERF_RECORD_FORK.
 *
 * The first is used where it is enough, the second where hardware counters are scarce or the kernel
 * writes no exit counts, and otherwise both.
 */
#pragma once

#include "count/raw_count.h"

struct thread_counts;

/* Threads that come and go wake poll_fd, an epoll descriptor. The caller destroys *out, if set. */
MUST_CHECK struct error *thread_counts_create(struct evlist *evlist, int poll_fd,
					      struct thread_counts **out);
void thread_counts_destroy(struct thread_counts *counts);

/* Whether it opens inherited counter sets, whose sum is then the target's total. */
bool thread_counts_inherit(const struct thread_counts *counts);

/* Follows a thread that existed before we attached, and its descendants. */
MUST_CHECK struct error *thread_counts_add_root(struct thread_counts *counts,
						const struct target_thread *thread);
MUST_CHECK struct error *thread_counts_remove_root(struct thread_counts *counts, uint32_t tid);
/* After an attach: takes in the threads that were born during it. */
MUST_CHECK struct error *thread_counts_finish_attach(struct thread_counts *counts);
/* For a target of CPUs or a cgroup: follows the threads that are born on a CPU that has come
 * online. */
MUST_CHECK struct error *thread_counts_add_cpu(struct thread_counts *counts, uint32_t cpu);

/* Handles the forks, renamings and exits up to now. */
MUST_CHECK struct error *thread_counts_update(struct thread_counts *counts);

typedef struct error *thread_counts_visitor(void *context, const struct target_thread *thread,
					    const struct raw_count *counts);

MUST_CHECK struct error *thread_counts_read(struct thread_counts *counts, enum count_span span,
					    thread_counts_visitor *visit, void *context);
/* Adds the counts of all threads since the start. It stands in for attr.inherit_thread. */
void thread_counts_sum(struct thread_counts *counts, struct raw_count *sums);
