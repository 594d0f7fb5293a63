/* The constants and map values that calls.bpf.c shares with user space. */
#pragma once

#include <linux/types.h>

enum {
	PROBE_MOST_FUNCTIONS = 10000,
	PROBE_MOST_EVENTS = 4,
	PROBE_DEEPEST = 224, /* traced calls in progress on one thread; direct recursion is one */
	PROBE_THREAD_ROWS = 131072,   /* pairs of thread and function */
	PROBE_COUNTED_THREADS = 4096, /* live threads that can have counters */
};

/* What a probe does. One instruction may have several of these. */
enum probe_action {
	PROBE_START = 1 << 0,	   /* the first instruction after an exec */
	PROBE_ENTER = 1 << 1,	   /* a traced function begins */
	PROBE_LOOPS = 1 << 2,	   /* ... which also jumps back to its beginning */
	PROBE_TAIL_CALLS = 1 << 3, /* ... which may end by jumping to another function */
	PROBE_EXIT = 1 << 4,	   /* the calls that began at this stack pointer end */
	PROBE_RETURNED = 1 << 5,   /* ... and have returned already: this is a uretprobe */
	PROBE_LEAVE = 1 << 6,	   /* the calls leave by a jump whose target has no exit probe */
	PROBE_FLUSH = 1 << 7,	   /* the process may exit: charge the calls in progress now */
	PROBE_THROW = 1 << 8,
	PROBE_CATCH = 1 << 9,
	PROBE_SET_JUMP = 1 << 10,
	PROBE_LONG_JUMP = 1 << 11,
	PROBE_FORK = 1 << 12,
	/* An allocator begins. The size is the product of the arguments that are named. */
	PROBE_SIZE_FIRST = 1 << 13,
	PROBE_SIZE_SECOND = 1 << 14,
	PROBE_SIZE_THIRD = 1 << 15,
	PROBE_THREAD_EXIT = 1 << 16,
	PROBE_ALLOCATE = PROBE_SIZE_FIRST | PROBE_SIZE_SECOND | PROBE_SIZE_THIRD,
};

/* A uprobe's BPF cookie, which bpf_get_attach_cookie returns. */
union probe_cookie {
	struct {
		__u32 actions;
		__u32 function; /* with PROBE_ENTER */
	};
	__u64 bits;
};

/* The amounts that are charged to calls in progress: time, and then each event. */
enum {
	PROBE_TIME,
	PROBE_FIRST_EVENT,
	PROBE_AMOUNTS = PROBE_FIRST_EVENT + PROBE_MOST_EVENTS,
};

/* These only grow, by atomic additions. */
struct probe_sums {
	__u64 calls;
	__u64 cut; /* calls whose end was not seen */
	__u64 bytes;
	__u64 own[PROBE_AMOUNTS]; /* updated after total, so read it before total */
	__u64 total[PROBE_AMOUNTS];
};

/*
 * The map `rows` begins with shard_count copies of a row for each function. A CPU uses one copy, to
 * limit contention. With per_thread, a row for each pair of thread and function follows, allocated
 * on first use until the map is full.
 */
struct probe_row {
	struct probe_sums sums;
	char thread_name[16];
	__u32 function;
	__u32 tid; /* written last; 0 in the shards */
};

struct probe_control {
	/* Set by user space. */
	__u64 since_ns; /* no time before this is charged */
	__u64 namespace_device;
	__u64 namespace_inode; /* of our PID namespace; 0 for the initial one */
	__u32 function_count;
	__u32 shard_count;
	__u32 event_count;
	__u32 per_thread;
	__u32 has_chosen_threads;
	__u32 is_running; /* also set by PROBE_START */

	/* Set by the probes. */
	__u64 thread_rows_taken;
	__u64 untimed_calls;   /* too deep, or the kernel had no memory for the thread */
	__u64 uncounted_calls; /* the thread's counters could not be read */
	__u32 has_forked;
	__u32 has_lost_main_thread;
};
