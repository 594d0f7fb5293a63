/* The recorder's end of a TCP link, which carries bytes one way and may break and come back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "log/endpoint.h"

struct sink_link {
	struct addresses addresses;
	int fd;	       /* -1 while the link is down */
	int cancel_fd; /* every wait ends when this is readable */

	/* Of the current connection. */
	uint64_t first_sent_ns; /* 0 until then */
	bool was_half_closed;	/* before anything was sent, as by a netcat without input */
	bool is_accepted;
};

/* Tries each address in turn. Returns 0 or an errno value: ECONNRESET if a peer hung up at once. */
int sink_link_connect(struct sink_link *link, uint64_t deadline_ns);
void sink_link_disconnect(struct sink_link *link);

/*
 * A listener decides on a recorder's first bytes, and says nothing if it accepts. So a connection
 * is on trial until it has lasted for a while, and nothing counts as delivered before that.
 */
bool sink_link_is_on_trial(struct sink_link *link);
bool sink_link_was_refused(const struct sink_link *link);

/*
 * Like write. `bytes_to_end` is what is left of the whole log, or UINT64_MAX while it goes on.
 * During the trial the last few bytes are sent slowly, so that a refusal comes before the end.
 */
ssize_t sink_link_send(struct sink_link *link, const void *bytes, size_t size,
		       uint64_t bytes_to_end);

/* Why the link has broken, or 0. */
int sink_link_failure(const struct sink_link *link);
/* Bytes that were sent and that the peer has not acknowledged. */
uint64_t sink_link_in_flight(const struct sink_link *link);
/* Ends the stream and waits until the peer has all of it. Returns 0 or an errno value. */
int sink_link_finish(struct sink_link *link);
