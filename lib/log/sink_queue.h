/*
 * The blocks that a sink holds, as one stream of bytes: those that wait, and for a link those
 * that it may have to send again. Any thread may add; one thread does all the rest.
 */
#pragma once

#include <pthread.h>

#include "log/writer.h"

struct sink_queue {
	pthread_mutex_t lock;
	bool keeps_history;
	struct queued_block *oldest;
	struct queued_block *newest;
	struct queued_block *sending; /* holds the byte at `sent`; NULL if all is sent */
	size_t segment_count;	      /* of the blocks held, those that start a segment */
	/* Offsets in the stream. */
	uint64_t delivered;
	uint64_t sent;
	uint64_t end;
};

void sink_queue_init(struct sink_queue *queue, bool keeps_history);
void sink_queue_release(struct sink_queue *queue);

MUST_CHECK struct error *sink_queue_add(struct sink_queue *queue, const struct log_output *block);
uint64_t sink_queue_waiting_bytes(struct sink_queue *queue);
uint64_t sink_queue_waiting_samples(struct sink_queue *queue);

/* The next bytes to send, and how many there are: 0 if none. */
size_t sink_queue_peek(struct sink_queue *queue, const uint8_t **bytes);
void sink_queue_mark_sent(struct sink_queue *queue, size_t size);
/* All that was sent has arrived, but for the last in_flight bytes. */
void sink_queue_mark_delivered(struct sink_queue *queue, uint64_t in_flight);
/* Sending starts again with the oldest block. */
void sink_queue_rewind(struct sink_queue *queue);
