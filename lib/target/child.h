/* A command that is forked, and held before its exec until its events are open. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

/* What pmcprof changed in its own process, and the command must not inherit. */
struct child_setting {
	sigset_t mask;
	struct rlimit descriptors;
	bool sends_stdout_to_stderr;
};

struct child {
	pid_t pid; /* 0: there is none */
	int gate;  /* while it is held; otherwise -1 */
	const char *name;
	char *path; /* where it was found; its owner frees it */
	bool has_ended;
	int status; /* as a shell gives it, once it has ended */
};

MUST_CHECK struct error *child_hold(struct child *child, char **command,
				    const struct child_setting *setting);
/* Returns when the exec has succeeded or failed. */
MUST_CHECK struct error *child_let_run(struct child *child);
/* Reaps it if it has ended. Never blocks. */
bool child_has_ended(struct child *child);
/* Ends it if it is still held. */
void child_abandon(struct child *child);
