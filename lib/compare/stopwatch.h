/*
 * Times a command as if it had the machine to itself, from its context switches.
 *
 * On an idle machine this is the elapsed time. On a busy one, a thread that waits for a CPU falls
 * behind, and the time is that of the thread that is furthest on. A thread that wakes catches up
 * with that one. While no thread wants a CPU, the command sleeps or waits for a disk or a peer,
 * which counts in full. The kernel does not say when a thread wakes, so the wait for its first turn
 * counts as sleep, unless the exit of another thread explains it.
 */
#pragma once

#include "base/table.h"
#include "perf/record.h"

struct stopwatch_reading {
	uint64_t time_ns;
	uint64_t elapsed_ns;
	uint64_t cpu_ns;
};

struct stopwatch_thread {
	uint32_t key; /* its tid */
	uint32_t pid;
};

/* A thread that has a CPU or wants one. */
struct stopwatch_active {
	uint32_t key; /* its tid */
	bool is_running;
	uint64_t lag_ns; /* behind the stopwatch's time */
};

/* Set cpu_count and leave the rest zero. It starts at the first exec. */
struct stopwatch {
	size_t cpu_count; /* that the command may use */
	uint32_t pid;	  /* of the command; 0 until its exec */
	uint64_t now_ns;
	TABLE(struct stopwatch_thread) threads;
	TABLE(struct stopwatch_active) active;
	size_t running_count;
	bool follows_exit; /* of the last active thread */
	struct stopwatch_reading so_far;
	struct stopwatch_reading at_exit; /* of the latest thread of the command's own process */
	uint64_t exit_ns;		  /* or 0 */
};

void stopwatch_release(struct stopwatch *stopwatch);

/* Takes the records of switches, forks, execs and exits of the command's threads, oldest first. */
MUST_CHECK struct error *stopwatch_add(struct stopwatch *stopwatch,
				       const struct perf_record *record);
