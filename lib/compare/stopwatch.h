/*
 * Times a command as if it had the machine to itself, from its context switches.
 *
 * A stretch in which none of its threads wants a CPU counts in full: it sleeps, or waits for a disk
 * or a peer. Any other counts by the CPUs that its threads have, out of those that they could use.
 * So on an idle machine this is the elapsed time, and on a busy one it leaves out other people's
 * turns. The kernel does not say when a thread wakes, so the wait for its first turn still counts.
 */
#pragma once

#include "base/table.h"
#include "perf/record.h"

struct stopwatch_reading {
	uint64_t time_ns;
	uint64_t elapsed_ns;
	uint64_t cpu_ns;
};

enum stopwatch_state {
	STOPWATCH_BLOCKED,
	STOPWATCH_RUNNABLE,
	STOPWATCH_RUNNING,
	STOPWATCH_STATES,
};

struct stopwatch_thread {
	uint32_t key; /* its tid */
	uint32_t pid;
	enum stopwatch_state state;
};

/* Set cpu_count and leave the rest zero. It starts at the first exec. */
struct stopwatch {
	size_t cpu_count; /* that the command may use */
	uint32_t pid;	  /* of the command; 0 until its exec */
	uint64_t now_ns;
	TABLE(struct stopwatch_thread) threads;
	size_t counts[STOPWATCH_STATES];
	struct stopwatch_reading so_far;
	struct stopwatch_reading at_exit; /* of the latest thread of the command's own process */
	uint64_t exit_ns;		  /* or 0 */
};

void stopwatch_release(struct stopwatch *stopwatch);

/* Takes the records of switches, forks, execs and exits of the command's threads, oldest first. */
MUST_CHECK struct error *stopwatch_add(struct stopwatch *stopwatch,
				       const struct perf_record *record);
