/* Where a running process keeps its perf-PID.map, and whether a file there is really its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct jit_home {
	uint32_t pid;	  /* as we know it */
	uint32_t own_pid; /* in its own pid namespace */
	uid_t owner;
	bool shares_our_tmp;
	int tmp_fd; /* otherwise its /tmp, held for a map that it writes as it exits; or -1 */
};

/* For a process that is gone already, the answer is its parent's home if that is given, or ours. */
struct jit_home jit_home_find(uint32_t pid, const struct jit_home *parent);
void jit_home_release(struct jit_home *home);

/*
 * Opens the map if the process can have written it since started_ns, and if it is another file than
 * the one at held_fd, which may be -1. Otherwise returns -1, with errno EMFILE if that is why.
 */
int jit_home_open_map(struct jit_home *home, uint64_t started_ns, int held_fd);
