/* Exact calls, time, memory and events of chosen functions in a running program. */
#pragma once

#include "perf/event.h"
#include "target/target.h"

struct calls_options {
	struct target_options target;
	const char *const *patterns;
	size_t pattern_count;
	const char *const *objects; /* to look in; none: all that are loaded */
	size_t object_count;
	struct event_list events;
	bool memory;
	bool per_thread;
	bool json;
	uint64_t interval_ns; /* between snapshots; 0: only when asked */
	const char *control;  /* a named pipe, "-", or NULL: keys, if the terminal is free */
	FILE *output;
	FILE *messages;
};

/* Traces until the target is over. SIGUSR1 is blocked, and asks for a snapshot. */
MUST_CHECK struct error *calls_run(const struct calls_options *options, int *status);
