/* Where blocks go: a file, stdout or a TCP socket. A thread does the writing, so no call waits. */
#pragma once

#include "log/writer.h"

enum {
	SINK_BACKLOG_BYTES = 8 << 20,  /* may wait for a slow reader or a broken link */
	SINK_HISTORY_BYTES = 16 << 20, /* the most that a link keeps besides, to send again */
};

struct sink;

/*
 * name is a path, "-" or HOST:PORT. An existing file is kept as NAME.old, and the new one is
 * private to its owner. Fails if the first connection does. News of the link goes to messages.
 */
MUST_CHECK struct error *sink_open(const char *name, FILE *messages, struct sink **out);
void sink_destroy(struct sink *sink);
DEFINE_AUTO(sink)

/* How often to flush a block: under a second for a file, sooner for a pipe or a socket. */
uint64_t sink_flush_interval_ns(const struct sink *sink);

/* The backlog is at its bound: drop samples, count them, and send no more than the last block. */
bool sink_is_full(struct sink *sink);

/* Queues a copy. Fails once writing has failed for good; the code is EPIPE if the reader left. */
MUST_CHECK struct error *sink_write(struct sink *sink, const struct log_output *block);

struct sink_summary {
	uint64_t size_bytes;
	uint64_t unsent_samples; /* queued, but never delivered */
};

/*
 * Waits for the backlog; for a broken link, a few seconds at most. Ctrl-C, SIGTERM or SIGHUP,
 * pending or new, gives up on what is left. Fills summary on failure too.
 */
MUST_CHECK struct error *sink_close(struct sink *sink, struct sink_summary *summary);
