/* Listens on HOST:PORT, and tells recorders from other clients without blocking on either. */
#pragma once

#include "log/reader.h"

enum {
	LISTENER_MOST_UNIDENTIFIED =
		512 /* connections with no whole head yet; the oldest is closed first */
};

/* A connection that has begun with the header of a block. */
struct connection {
	int fd; /* never blocks; -1 if there is no connection */
	uint64_t recording;
	char address[64]; /* numeric, without the port */
	size_t size;
	uint8_t first_bytes[LOG_IDENTIFY_BYTES];
};

/* Closes it with a TCP RST, so that the recorder knows that its bytes were not read. */
void connection_reset(struct connection *connection);

struct listener;

/* Binds the addresses of HOST and no others. Clients that send no log are noted in messages. */
MUST_CHECK struct error *listener_create(const char *name, FILE *messages, struct listener **out);
void listener_destroy(struct listener *listener);
DEFINE_AUTO(listener)

/* Readable when listener_next has work. */
int listener_fd(const struct listener *listener);
/* Yields a recorder, if there is one. Its descriptor is then the caller's to close. */
MUST_CHECK struct error *listener_next(struct listener *listener, struct connection *out);
