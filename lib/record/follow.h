/* Keeps the events of a recording open on its targets, while threads and CPUs come and go. */
#pragma once

#include "record/descriptors.h"

struct follower;

/* Opens the events on every thread or CPU of the targets. The arguments must outlive it. */
MUST_CHECK struct error *follower_create(const struct record_options *options,
					 const struct sampled_events *events,
					 struct record_rings *rings,
					 struct descriptors *descriptors, struct follower **out);
void follower_destroy(struct follower *follower);

/* For a thread that was born after follower_create, but before side-band records were enabled. */
MUST_CHECK struct error *follower_add_thread(struct follower *follower,
					     const struct sampling *sampling, uint32_t tid);
/* Takes each side-band record of a sampling, in order of time. */
MUST_CHECK struct error *follower_add_record(struct follower *follower,
					     const struct sampling *sampling,
					     const struct perf_record *record);
/* PERF_RECORD_EXITs may have been lost: forgets the threads that no longer exist. */
void follower_forget_dead_threads(struct follower *follower);

/* The thread belongs to the sampling's target, as of the last record. */
bool follower_samples_thread(const struct follower *follower, const struct sampling *sampling,
			     uint32_t tid);
/* How many of the sampled threads have exited, in all samplings. */
uint64_t follower_exited_threads(const struct follower *follower);

/* When this is readable, call follower_update_cpus. A new CPU adds rings. */
int follower_hotplug_fd(const struct follower *follower);
MUST_CHECK struct error *follower_update_cpus(struct follower *follower, bool *has_new_cpu);

/*
 * A thread's own event starts a full period at its birth, so a short-lived thread is never sampled.
 * This takes an event's samples from whole CPUs instead, if privileges allow; the caller must then
 * drop those of other threads. The per-thread events go on counting, for the coverage.
 */
void follower_sample_cpu_wide(struct follower *follower, uint32_t event);

/* Follows the CPUs that were outside the target's cpuset, and that a thread may use now. */
MUST_CHECK struct error *follower_follow_affinity(struct follower *follower, bool *has_new_cpu);
