/* Rings that carry side records of counters.
 */
#pragma once

#include "base/cursor.h"
#include "perf/open.h"
#include "perf/ring.h"

struct feed {
	int fd; /* of a dummy event that does nothing but own the ring */
	int cpu;
	struct ring ring;
};

struct feeds {
	ARRAY_MEMBERS(struct feed);
};

struct feed_options {
	int poll_fd;	/* an epoll descriptor to wake, or -1 */
	bool is_prompt; /* at each record, and not only when the ring is half full */
	size_t size_bytes;
};

/* Adds a ring for a counter of one thread on one CPU; none if either has gone. */
MUST_CHECK struct error *feeds_add(struct feeds *feeds, pid_t tid, int cpu,
				   const struct feed_options *options);
/* Adds a ring for each of these CPUs that is still online, for events of any thread. */
MUST_CHECK struct error *feeds_add_cpus(struct feeds *feeds, const struct id_list *cpus,
					const struct feed_options *options);
void feeds_release(struct feeds *feeds);

/* Sends the records of the event at fd to the ring. */
MUST_CHECK struct error *feed_connect(const struct feed *feed, int fd);

typedef struct error *feed_reader(void *context, const struct feed *feed, uint32_t type,
				  struct cursor *body);

/* Hands over each waiting record, and adds those that found a ring full to *lost. */
MUST_CHECK struct error *feeds_drain(struct feeds *feeds, feed_reader *reader, void *context,
				     uint64_t *lost);

/* Descriptors of events that feed rings. */
struct taps {
	ARRAY_MEMBERS(int);
};

/* Opens attr at place on the feed's CPU and connects it. *fd is -1 if the place has gone. */
MUST_CHECK struct error *taps_open(struct taps *taps, const struct feed *feed,
				   const struct event *event, struct perf_event_attr attr,
				   struct perf_place place, int *fd);
void taps_release(struct taps *taps);
/* The id that the records of the event at fd carry, and those of its heirs. */
uint64_t tap_id(int fd);
