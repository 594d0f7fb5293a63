/* A thread's registers and stack: from /proc while it is blocked, or from a brief ptrace stop. */
#pragma once

#include "space/task.h"
#include "unwind/arch.h"

struct thread_copy {
	struct registers registers;
	struct buffer stack; /* from its stack pointer up */
};

/* The few registers that /proc/TID/syscall gives. */
struct registers blocked_thread_registers(const struct arch *arch, const struct task_wait *wait);

/* Whether we can restart the system calls that a stop interrupts in a program of this kind. */
bool ptrace_stop_is_safe(const struct arch *arch);

/*
 * `seen` is where the thread last was, and copy->stack has room for stack_bytes. Returns 0 or an
 * errno value: ESRCH if it has gone, EPERM if we may not stop it, EAGAIN if
 * task_wait_is_fragile, ETIMEDOUT if it would not stop.
 */
int ptrace_stop_and_copy(const struct arch *arch, uint32_t tid, const struct task_wait *seen,
			 size_t stack_bytes, struct thread_copy *copy);
