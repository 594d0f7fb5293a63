/*
 * Proves that a command only computes, so that it can share a CPU with another and harm nothing.
 *
 * A seccomp filter lets it read files, manage its own memory, and write to stdout and stderr. Any
 * other system call, such as one that starts a thread or process, sleeps, opens a socket, or writes
 * or locks a file, kills it with SIGSYS before the call has any effect. Having changed nothing, it
 * can then be run again without the filter.
 */
#pragma once

#include <signal.h>

enum {
	/* As a shell gives it. */
	CONFINE_BROKEN_STATUS = 128 + SIGSYS
};

/*
 * For a forked child, just before its exec. If this kernel or architecture cannot confine it, it
 * exits with CONFINE_BROKEN_STATUS.
 */
void confine_this_process(void);
