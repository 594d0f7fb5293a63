/* The perf_event_open system call itself. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

/* The call's other arguments: where an event counts. -1 leaves a member out. */
struct perf_place {
	pid_t tid;
	int cpu;
	int cgroup_fd;
	int group_fd;
};

/* A descriptor that is close-on-exec, or -1 and errno. */
int perf_try_open(const struct perf_event_attr *attr, const struct perf_place *place);
/* The same for a dummy event, which any user may open. */
int perf_try_open_dummy(const struct perf_place *place);
/*
 * The kernel swaps the contexts of a thread and of a child that inherited all of its events. A
 * member could then not join its leader. This opens an event that is not inherited, which prevents
 * that until it is closed. Returns its descriptor, or -1.
 */
int perf_hold_context(pid_t tid);
/* Whether the call succeeds. If not, errno says why. */
bool perf_opens(const struct perf_event_attr *attr, const struct perf_place *place);
/*
 * Whether the driver refuses to count this type and config at all. False also if the kernel will
 * not say, because this user may open nothing.
 */
bool perf_driver_lacks(const struct perf_event_attr *attr);
