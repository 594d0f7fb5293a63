/* The recorder's end of a TCP link, which carries bytes one way and may break and come back. */
#pragma once

#include <stdint.h>

#include "log/endpoint.h"

struct sink_link {
	struct addresses addresses;
	int fd;	       /* -1 while the link is down */
	int cancel_fd; /* every wait ends when this is readable */
};

/* Tries each address in turn. Returns 0 or an errno value: ECONNRESET if a peer hung up at once. */
int sink_link_connect(struct sink_link *link, uint64_t deadline_ns);
void sink_link_disconnect(struct sink_link *link);

/* Why the link has broken, or 0. */
int sink_link_failure(const struct sink_link *link);
/* Bytes that were sent and that the peer has not acknowledged. */
uint64_t sink_link_in_flight(const struct sink_link *link);
/* Ends the stream and waits until the peer has all of it. Returns 0 or an errno value. */
int sink_link_finish(struct sink_link *link);
