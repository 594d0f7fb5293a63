/* Rings for side-band records that follow threads, and the events that write to them. */
#pragma once

#include "perf/open.h"
#include "perf/ring.h"
#include "target/target.h"

/*
 * Adds a ring, smaller than asked if no more may be locked, or none if its thread has exited.
 * Its records wake poll_fd, an epoll descriptor or -1.
 */
MUST_CHECK struct error *sideband_add_ring(struct ring_set *rings, struct ring_options options,
					   int poll_fd);
/* Adds such a ring for each CPU that is or may come online, for events on any thread. */
MUST_CHECK struct error *sideband_add_cpu_rings(struct ring_set *rings, const struct target *target,
						struct ring_options options, int poll_fd);
/* Like ring_set_drain, up to now and for records that are no samples. */
MUST_CHECK struct error *sideband_drain(struct ring_set *rings, ring_visitor *visit, void *context,
					uint64_t *lost);

struct sideband_fds {
	ARRAY_MEMBERS(int);
};

/*
 * Opens attr at place, on the ring's CPU and with its record format, and adds it to fds.
 * *fd is -1 if the thread or CPU has gone.
 */
MUST_CHECK struct error *sideband_open(struct sideband_fds *fds, const struct ring *ring,
				       const struct event *event, struct perf_event_attr attr,
				       struct perf_place place, int *fd);
void sideband_fds_release(struct sideband_fds *fds);
/* PERF_EVENT_IOC_ID: the id in the records of the event at fd, and of its inherited copies. */
uint64_t sideband_id(int fd);
