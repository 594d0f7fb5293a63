/* HOST:PORT, and the TCP sockets at both ends of a link. */
#pragma once

#include <netdb.h>

#include "base/error.h"

/* A name with a colon is HOST:PORT, unless it begins with a slash or a dot. */
bool endpoint_is_named_by(const char *name);

struct endpoint {
	char host[NI_MAXHOST]; /* "" for loopback */
	char port[8];
};

/* Takes HOST:PORT, [IPV6]:PORT and :PORT. */
MUST_CHECK struct error *endpoint_parse(const char *text, struct endpoint *out);

struct addresses {
	struct addrinfo *first;
};

MUST_CHECK struct error *endpoint_resolve(const char *text, struct addresses *out);
void addresses_release(struct addresses *addresses);

enum {
	ENDPOINT_SILENCE_S = 20 /* a link whose peer does not answer for this long is broken */
};

/* A socket that never blocks and that notices a dead peer, or -1 with errno set. */
int endpoint_socket(const struct addrinfo *address);

/*
 * All that a listener ever sends, just before it resets a connection. A tunnel passes these bytes
 * on, but turns the reset into an ordinary close.
 */
#define ENDPOINT_REFUSAL "pmcprof: refused\n"
