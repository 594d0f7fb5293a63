/* Stops one thread for as long as it takes to copy its registers and its stack. */
#pragma once

#include "space/task.h"
#include "unwind/arch.h"

struct thread_copy {
	struct registers registers;
	struct buffer stack; /* from its stack pointer up */
};

/*
 * `wait` is where the thread was last seen, and copy->stack has room for stack_bytes. Returns 0
 * or an errno value: ESRCH if it has gone, ETIMEDOUT if it would not stop, EPERM if we may not.
 */
int pause_and_copy(const struct arch *arch, uint32_t tid, const struct task_wait *wait,
		   size_t stack_bytes, struct thread_copy *copy);
