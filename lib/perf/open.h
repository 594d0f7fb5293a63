/* perf_event_open, with every refusal explained. */
#pragma once

#include <sys/types.h>

#include "perf/event.h"

/* Where an event counts. -1 leaves a member out. */
struct perf_place {
	pid_t tid;
	int cpu;
	int cgroup_fd;
	int group_fd;
};

/*
 * Opens attr, which the caller made from one of event's encodings; the descriptor is
 * close-on-exec. What the user left open is fitted to what the kernel grants, and attr is changed
 * to match, so that reusing it costs one call: kernel space is left out where it is forbidden,
 * and precision is lowered. What is counted never changes. An error's code is the kernel's;
 * ESRCH means that the thread has gone, and ENODEV that the CPU is offline.
 */
MUST_CHECK struct error *perf_open(const struct event *event, struct perf_event_attr *attr,
				   const struct perf_place *place, int *fd);

/* The error says that this machine cannot count the event at all. */
bool perf_error_is_unsupported(const struct error *error);

/* The bare system call: a descriptor, or -1 and errno. */
int perf_try_open(const struct perf_event_attr *attr, const struct perf_place *place);
