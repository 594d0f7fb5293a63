/* What can be learnt of a thread without disturbing it. */
#pragma once

#include "base/buffer.h"

enum task_state {
	TASK_RUNNING,
	TASK_SLEEPING,
	TASK_UNINTERRUPTIBLE,
	TASK_STOPPED,
	TASK_GONE,
};

struct task_status {
	enum task_state state;
	uint64_t switches; /* grows each time that it leaves a CPU */
	uint32_t tracer;   /* or 0 */
};

/* Where a thread that is not running entered the kernel. */
struct task_wait {
	bool is_known;
	long call; /* the number of its system call, or -1 */
	uint64_t arguments[6];
	uint64_t sp;
	uint64_t pc;
};

struct task_status task_read_status(uint32_t tid);
/* Returns 0 or an errno value. */
int task_read_wait(uint32_t tid, struct task_wait *out);

/* Replaces the bytes with up to `size` from its memory, for which there must be room. */
void task_copy_memory(uint32_t tid, uint64_t address, size_t size, struct buffer *bytes);

/* A stop could end the call early, with a result that cannot be taken back: a short write. */
bool task_wait_is_fragile(const struct task_wait *wait);
