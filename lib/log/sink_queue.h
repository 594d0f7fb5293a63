/*
 * The blocks that a sink holds, as one stream of bytes: those not yet sent, and for TCP those that
 * may have to be sent again after a reconnect. Any thread may add and count; one does the rest.
 */
#pragma once

#include <pthread.h>

#include "log/writer.h"

struct sink_queue {
	pthread_mutex_t lock;
	uint64_t history_bytes; /* the most that is kept after it has arrived */
	struct queued_block *oldest;
	struct queued_block *newest;
	struct queued_block *sending; /* holds the byte at `sent`; NULL if all is sent */
	size_t segment_count;	      /* of the blocks held, those that start a segment */
	/* Offsets in the stream. */
	uint64_t delivered;
	uint64_t sent;
	uint64_t end;
};

void sink_queue_init(struct sink_queue *queue);
void sink_queue_release(struct sink_queue *queue);

/* With `replaces_log`, the block is to be the first of the log: all before it are discarded. */
MUST_CHECK struct error *sink_queue_add(struct sink_queue *queue, const struct log_output *block,
					bool replaces_log);
uint64_t sink_queue_delivered_bytes(struct sink_queue *queue);
uint64_t sink_queue_waiting_bytes(struct sink_queue *queue);
uint64_t sink_queue_unsent_bytes(struct sink_queue *queue);
uint64_t sink_queue_waiting_samples(struct sink_queue *queue);

/* What is left to send of the next block. Its size is 0 if all is sent. */
struct log_output sink_queue_peek(struct sink_queue *queue, bool *replaces_log);
void sink_queue_mark_sent(struct sink_queue *queue, size_t size);
/* All that was sent has arrived, but for the last in_flight bytes. */
void sink_queue_mark_delivered(struct sink_queue *queue, uint64_t in_flight);
/* What was taken for delivered beyond this many bytes was refused after all. */
void sink_queue_take_back(struct sink_queue *queue, uint64_t delivered);
/* Sending starts again with the oldest block. */
void sink_queue_rewind(struct sink_queue *queue);
