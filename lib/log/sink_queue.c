#include "log/sink_queue.h"

#include <string.h>

#include "base/array.h"
#include "log/sink.h"

enum {
	/* What a tunnel may have taken from us and not passed on: the window of an ssh channel. */
	TUNNEL_BYTES = 2 << 20
};

struct queued_block {
	struct queued_block *next;
	uint64_t start;
	uint64_t end;
	uint64_t samples;
	bool starts_segment;
	uint8_t bytes[];
};

void sink_queue_init(struct sink_queue *queue, bool keeps_history)
{
	*queue = (struct sink_queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				      .keeps_history = keeps_history };
}

static void drop_oldest(struct sink_queue *queue)
{
	struct queued_block *block = queue->oldest;

	queue->oldest = block->next;
	if (!queue->oldest)
		queue->newest = NULL;
	queue->segment_count -= block->starts_segment;
	free(block);
}

void sink_queue_release(struct sink_queue *queue)
{
	while (queue->oldest)
		drop_oldest(queue);
}

struct error *sink_queue_add(struct sink_queue *queue, const struct log_output *block)
{
	struct queued_block *copy;

	TRY_ALLOC(copy = malloc(sizeof(*copy) + block->size_bytes));
	*copy = (struct queued_block){ .samples = block->samples,
				       .starts_segment = block->starts_segment };
	memcpy(copy->bytes, block->bytes, block->size_bytes);

	pthread_mutex_lock(&queue->lock);
	copy->start = queue->end;
	copy->end = queue->end += block->size_bytes;
	*(queue->newest ? &queue->newest->next : &queue->oldest) = copy;
	queue->newest = copy;
	queue->segment_count += copy->starts_segment;
	if (!queue->sending)
		queue->sending = copy;
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

uint64_t sink_queue_waiting_bytes(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t size = queue->end - queue->delivered;

	pthread_mutex_unlock(&queue->lock);
	return size;
}

uint64_t sink_queue_waiting_samples(struct sink_queue *queue)
{
	uint64_t samples = 0;

	pthread_mutex_lock(&queue->lock);
	for (const struct queued_block *block = queue->oldest; block; block = block->next)
		if (block->end > queue->delivered)
			samples += block->samples;
	pthread_mutex_unlock(&queue->lock);
	return samples;
}

size_t sink_queue_peek(struct sink_queue *queue, const uint8_t **bytes)
{
	pthread_mutex_lock(&queue->lock);

	const struct queued_block *block = queue->sending;

	pthread_mutex_unlock(&queue->lock);
	if (!block)
		return 0;
	*bytes = block->bytes + (queue->sent - block->start);
	return block->end - queue->sent;
}

void sink_queue_mark_sent(struct sink_queue *queue, size_t size)
{
	pthread_mutex_lock(&queue->lock);
	queue->sent += size;
	if (queue->sent == queue->sending->end)
		queue->sending = queue->sending->next;
	pthread_mutex_unlock(&queue->lock);
}

static const struct queued_block *next_segment(const struct queued_block *block)
{
	do
		block = block->next;
	while (block && !block->starts_segment);
	return block;
}

/*
 * A block is of use only after the earlier ones of its segment, and no receiver tells what it
 * has. So a segment goes once two later ones have begun and a tunnel cannot still hold its end.
 */
static uint64_t history_start(const struct sink_queue *queue, uint64_t arrived)
{
	uint64_t start = arrived > SINK_HISTORY_BYTES ? arrived - SINK_HISTORY_BYTES : 0;
	const struct queued_block *second =
		queue->segment_count > 2 ? next_segment(queue->oldest) : NULL;

	return second && second->start + TUNNEL_BYTES <= arrived ? MAX(start, second->start)
								 : start;
}

void sink_queue_mark_delivered(struct sink_queue *queue, uint64_t in_flight)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t arrived = queue->sent - MIN(in_flight, queue->sent);
	uint64_t kept_from = queue->keeps_history ? history_start(queue, arrived) : arrived;

	queue->delivered = MAX(queue->delivered, arrived);
	while (queue->oldest && queue->oldest->end <= kept_from)
		drop_oldest(queue);
	pthread_mutex_unlock(&queue->lock);
}

void sink_queue_rewind(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->sending = queue->oldest;
	queue->sent = queue->oldest ? queue->oldest->start : queue->end;
	pthread_mutex_unlock(&queue->lock);
}
