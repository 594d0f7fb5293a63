/* A hardware watchpoint that tells for how long a thread has not written to one word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Times are on the clock of perf records. */
struct watchpoint {
	int fd;
	bool was_hit;
	uint64_t unwritten_until_ns;
	uint64_t running_ns; /* the thread's CPU time since the watchpoint was set, at that time */
};

/* Tries one on the calling thread. Some hypervisors accept watchpoints that never fire. */
bool watchpoints_work(void);

/* False if the kernel refuses, or the thread has no debug register to spare. */
bool watchpoint_set(struct watchpoint *watchpoint, uint32_t tid, uint64_t address);
void watchpoint_clear(struct watchpoint *watchpoint);

/* True only if the thread has not written to the word between watchpoint_set and time_ns. */
bool watchpoint_was_unwritten(struct watchpoint *watchpoint, uint64_t time_ns);
