/* Gives every thread of running processes one copy of some inherited events: not none, not two. */
#pragma once

#include "target/target.h"

struct attach_options {
	const struct target *target;
	FILE *messages;
	const char *verb; /* what is done to the threads: "counted" or "sampled" */
	/* Opens the events. The thread has no name, and may have exited, which is no error. */
	struct error *(*open)(void *context, const struct target_thread *thread);
	/* Closes them, which also takes them from the threads that inherited them. */
	struct error *(*close)(void *context, uint32_t tid);
	void *context;
};

/*
 * Attaches to the target. If it cannot prove that it reached all threads, a notice says
 * how many it may have missed; *reached_share is the share of the others, up to 1.
 */
MUST_CHECK struct error *attach_threads(const struct attach_options *options,
					double *reached_share);
