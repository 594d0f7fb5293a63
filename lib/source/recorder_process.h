/* A `pmcprof record` that writes its log to a pipe: a child here, or behind a child `ssh`. */
#pragma once

#include <sys/types.h>

#include "source/source.h"

struct recorder_process {
	pid_t pid;    /* 0 once it is reaped */
	int stdin_fd; /* its stdin: it records until this is closed */
	int log_fd;
	int message_fd;
	int status; /* 128 + N for signal N */
};

/* The descriptors to read from never block. Release it on failure too. */
MUST_CHECK struct error *recorder_process_start(const struct recorder_command *command,
						struct recorder_process *process);
/* Reaps it if it has ended. Never waits. */
bool recorder_process_has_ended(struct recorder_process *process);
/* Closes its stdin. */
void recorder_process_stop(struct recorder_process *process);
/* Closes the pipes and reaps it, after SIGTERM and SIGKILL if it does not end by itself in time. */
void recorder_process_end(struct recorder_process *process, uint64_t timeout_ns);
