/* perf_event_open, with every refusal explained. */
#pragma once

#include "perf/event.h"
#include "perf/syscall.h"

/*
 * Opens attr, which the caller made from one of event's encodings. The descriptor is close-on-exec.
 * If the kernel refuses something that the user did not ask for, the call is repeated without it:
 * exclude_kernel is set where the kernel is forbidden, and the precise_ip of :P is lowered. attr
 * is updated to what was opened. An error's code is the kernel's: ESRCH means that the thread has
 * exited, and ENODEV that the CPU is offline.
 */
MUST_CHECK struct error *perf_open(const struct event *event, struct perf_event_attr *attr,
				   const struct perf_place *place, int *fd);

/* The same, but fails with EMFILE early enough to leave descriptors for reading /proc. */
MUST_CHECK struct error *perf_open_sparing_fds(const struct event *event,
					       struct perf_event_attr *attr,
					       const struct perf_place *place, int *fd);

/* Names a dummy event in the explanation of a refusal. */
extern const struct event perf_dummy_event;

/* Frees an error which only says that the thread has exited or that the CPU is offline. */
MUST_CHECK struct error *error_unless_place_is_gone(struct error *error);
/* The error says that this machine cannot count the event at all. */
bool perf_error_is_unsupported(const struct error *error);
