/* A command that is forked, and held before its exec until its events are open. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"

/* What pmcprof changed in its own process, and the command must not inherit. */
struct child_setting {
	sigset_t mask;
	struct rlimit descriptors;
	bool sends_stdout_to_stderr;
	void (*before_exec)(const void *context); /* or NULL */
	const void *before_exec_context;
};

struct child {
	pid_t pid;	/* 0: there is none */
	int gate;	/* the socket that it waits on while it is held; otherwise -1 */
	int tracker_fd; /* an event that its descendants inherit, or -1 */
	const char *name;
	char *path; /* where it was found */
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
void child_release(struct child *child);

/* Prepares child_left_descendants, while the child is held. Any online CPU will do. */
void child_track_descendants(struct child *child, uint32_t cpu);
/* After its end: whether a descendant still runs, even a daemon. False if that is unknown. */
bool child_left_descendants(const struct child *child);
