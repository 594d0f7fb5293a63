#include "log/sink_queue.h"

#include <string.h>

#include "base/array.h"
#include "base/saturating.h"

enum {
	/* What a tunnel may have acknowledged and not yet passed on: an ssh channel's window. */
	TUNNEL_BYTES = 2 << 20
};

struct queued_block {
	struct queued_block *next;
	uint64_t start;
	uint64_t end;
	uint64_t samples;
	bool starts_segment;
	bool replaces_log;
	uint8_t bytes[];
};

void sink_queue_init(struct sink_queue *queue)
{
	*queue = (struct sink_queue){ .lock = PTHREAD_MUTEX_INITIALIZER };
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

struct error *sink_queue_add(struct sink_queue *queue, const struct log_output *block,
			     bool replaces_log)
{
	struct queued_block *copy;

	TRY_ALLOC(copy = malloc(sizeof(*copy) + block->size_bytes));
	*copy = (struct queued_block){ .samples = block->samples,
				       .starts_segment = block->starts_segment,
				       .replaces_log = replaces_log };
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

uint64_t sink_queue_delivered_bytes(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t size = queue->delivered;

	pthread_mutex_unlock(&queue->lock);
	return size;
}

uint64_t sink_queue_waiting_bytes(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t size = queue->end - queue->delivered;

	pthread_mutex_unlock(&queue->lock);
	return size;
}

uint64_t sink_queue_unsent_bytes(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t size = queue->end - queue->sent;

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

struct log_output sink_queue_peek(struct sink_queue *queue, bool *replaces_log)
{
	pthread_mutex_lock(&queue->lock);

	const struct queued_block *block = queue->sending;

	pthread_mutex_unlock(&queue->lock);
	*replaces_log = block && block->replaces_log;
	if (!block)
		return (struct log_output){ 0 };
	return (struct log_output){ .bytes = block->bytes + (queue->sent - block->start),
				    .size_bytes = block->end - queue->sent,
				    .samples = block->samples,
				    .starts_segment = block->starts_segment };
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
 * A block can be decoded only after the earlier ones of its segment, and the receiver never says
 * which it has. So a segment is kept until two later ones have begun, and until enough has been
 * sent after it that it cannot still be buffered in an ssh tunnel.
 */
static uint64_t history_start(const struct sink_queue *queue, uint64_t arrived)
{
	uint64_t start = saturating_sub(arrived, queue->history_bytes);
	const struct queued_block *second =
		queue->segment_count > 2 ? next_segment(queue->oldest) : NULL;

	return second && second->start + TUNNEL_BYTES <= arrived ? MAX(start, second->start)
								 : start;
}

void sink_queue_mark_delivered(struct sink_queue *queue, uint64_t in_flight)
{
	pthread_mutex_lock(&queue->lock);

	uint64_t arrived = queue->sent - MIN(in_flight, queue->sent);
	uint64_t kept_from = history_start(queue, arrived);

	queue->delivered = MAX(queue->delivered, arrived);
	while (queue->oldest && queue->oldest->end <= kept_from)
		drop_oldest(queue);
	pthread_mutex_unlock(&queue->lock);
}

void sink_queue_take_back(struct sink_queue *queue, uint64_t delivered)
{
	pthread_mutex_lock(&queue->lock);
	queue->delivered = MIN(queue->delivered, delivered);
	pthread_mutex_unlock(&queue->lock);
}

void sink_queue_rewind(struct sink_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->sending = queue->oldest;
	queue->sent = queue->oldest ? queue->oldest->start : queue->end;
	pthread_mutex_unlock(&queue->lock);
}
