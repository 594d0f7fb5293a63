/* A pmcprof that writes to a pipe: a child here, or behind a child `ssh`. */
#pragma once

#include <sys/types.h>

#include "source/source.h"

struct recorder_process {
	pid_t pid;    /* 0 once it is reaped */
	int stdin_fd; /* its stdin: it runs until this is closed */
	int log_fd;
	int message_fd; /* -1 behind ssh, whose messages `requests` passes on */
	int status;	/* 128 + N for signal N */
	struct device_requests *requests;
};

/* Runs `pmcprof record`. The descriptors to read from never block. End it on failure too. */
MUST_CHECK struct error *recorder_process_start(const struct recorder_command *command,
						FILE *messages, struct recorder_process *process);
/* The same for any subcommand on a host, as SSH_PRINT. log_fd gives what it prints. */
MUST_CHECK struct error *recorder_process_start_printing(const struct ssh_options *ssh,
							 const struct argument_list *arguments,
							 FILE *messages,
							 struct recorder_process *process);
/* Reaps it if it has ended. Never waits. */
bool recorder_process_has_ended(struct recorder_process *process);
/* The same, but it waits this long. */
bool recorder_process_await(struct recorder_process *process, uint64_t time_ns);
/* Closes its stdin. */
void recorder_process_stop(struct recorder_process *process);
/* Closes the pipes and reaps it, after SIGTERM and SIGKILL if it does not end by itself in time. */
void recorder_process_end(struct recorder_process *process, uint64_t timeout_ns);

/*
 * For one that has ended before it wrote anything: ends it, and says why as far as that is known.
 */
NEW_ERROR struct error *recorder_process_explain(struct recorder_process *process,
						 const struct ssh_options *ssh);
