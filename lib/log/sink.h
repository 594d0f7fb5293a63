/*
 * Where blocks go: a file, a folder of logs, stdout or a TCP socket. A thread does the writing, so
 * no call waits for it but sink_close. Only one thread at a time may call these functions.
 */
#pragma once

#include "log/folder.h"
#include "log/writer.h"

/* Both are smaller on a machine with less than 512 MiB. */
enum {
	/* The most that waits for a slow reader or a broken link. */
	SINK_BACKLOG_BYTES = 8 << 20,
	/* The most that is kept to be sent again after a reconnect. */
	SINK_HISTORY_BYTES = 16 << 20,
};

struct sink_options {
	const char *name; /* a path, "-" or HOST:PORT; with a rotation, a folder */
	FILE *messages;
	struct log_rotation rotation;
};

struct sink;

/*
 * An existing file is renamed to NAME.old, and the new one has mode 0600. Fails if the first
 * connection does, or if SIGINT, SIGTERM or SIGHUP comes while it waits for a FIFO or a connection.
 */
MUST_CHECK struct error *sink_create(const struct sink_options *options, struct sink **out);
void sink_destroy(struct sink *sink);
DEFINE_AUTO(sink)

/* How often to flush a block: under a second for a file, sooner for a pipe or a socket. */
uint64_t sink_flush_interval_ns(const struct sink *sink);

/*
 * Whether the caller should end its segment now, so that a folder can start its next log. time_ns
 * is that of the log's totals. It is true once for each such occasion.
 */
bool sink_segment_is_due(struct sink *sink, uint64_t time_ns);

/* The backlog is at its limit: drop samples, count them, and write only the final block. */
bool sink_is_full(struct sink *sink);

/* Queues a copy. Fails once writing has failed for good; the code is EPIPE if the reader left. */
MUST_CHECK struct error *sink_write(struct sink *sink, const struct log_output *block);

/*
 * Makes the log start anew with the next block, which must start a segment. False for a pipe or a
 * socket, where nothing can be taken back.
 */
bool sink_discard(struct sink *sink);

/* A signal has ended the recording: sink_close gives up on an output that stalls for seconds. */
void sink_hurry(struct sink *sink);

struct sink_summary {
	uint64_t size_bytes;
	uint64_t unsent_samples; /* queued, but never delivered */
};

/*
 * Waits for the backlog; for a broken link, a few seconds at most. SIGINT, SIGTERM or SIGHUP,
 * pending or new, gives up on what is left. Fails if the log was deleted or truncated meanwhile.
 * Fills summary on failure too.
 */
MUST_CHECK struct error *sink_close(struct sink *sink, struct sink_summary *summary);
