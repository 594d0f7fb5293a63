/* A thread's registers and stack: what it shows while it waits, or all of them in a brief stop. */
#pragma once

#include "space/task.h"
#include "unwind/arch.h"

struct thread_copy {
	struct registers registers;
	struct buffer stack; /* from its stack pointer up */
};

/* The few registers that a waiting thread shows without a stop. */
struct registers blocked_thread_registers(const struct arch *arch, const struct task_wait *wait);

/*
 * `seen` is where the thread last was, and copy->stack has room for stack_bytes. Returns 0 or an
 * errno value: ESRCH if it has gone, EPERM if we may not stop it, EAGAIN if it is in a fragile
 * wait, ETIMEDOUT if it would not stop.
 */
int ptrace_stop_and_copy(const struct arch *arch, uint32_t tid, const struct task_wait *seen,
			 size_t stack_bytes, struct thread_copy *copy);
