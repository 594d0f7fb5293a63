#include "record/batches.h"

#include <stddef.h>
#include <string.h>

/* Spare batches beyond these are freed, so that a burst does not keep its memory. */
enum {
	MOST_SPARE = 4
};

static void free_list(struct batch *batch)
{
	while (batch) {
		struct batch *next = batch->next;

		free(batch);
		batch = next;
	}
}

void batches_release(struct batches *batches)
{
	free_list(TAKE(batches->ready));
	free_list(TAKE(batches->spare));
}

static struct batch *pop(struct batch **list, size_t *count)
{
	struct batch *batch = *list;

	if (batch) {
		*list = batch->next;
		--*count;
	}
	return batch;
}

struct batch *batches_take_empty(struct batches *batches)
{
	pthread_mutex_lock(&batches->lock);

	struct batch *batch = pop(&batches->spare, &batches->spare_count);

	pthread_mutex_unlock(&batches->lock);
	if (!batch)
		batch = malloc(sizeof(*batch));
	return batch ? memset(batch, 0, offsetof(struct batch, bytes)) : NULL;
}

void batches_put_empty(struct batches *batches, struct batch *batch)
{
	pthread_mutex_lock(&batches->lock);
	if (batches->spare_count < MOST_SPARE) {
		batch->next = batches->spare;
		batches->spare = TAKE(batch);
		batches->spare_count++;
	}
	pthread_mutex_unlock(&batches->lock);
	free(batch);
}

void batches_put_ready(struct batches *batches, struct batch *batch)
{
	pthread_mutex_lock(&batches->lock);
	*(batches->ready ? &batches->newest_ready->next : &batches->ready) = batch;
	batches->newest_ready = batch;
	batches->ready_count++;
	pthread_mutex_unlock(&batches->lock);
	pthread_cond_signal(&batches->has_ready);
}

size_t batches_waiting(struct batches *batches)
{
	pthread_mutex_lock(&batches->lock);

	size_t count = batches->ready_count;

	pthread_mutex_unlock(&batches->lock);
	return count;
}

void batches_close(struct batches *batches)
{
	pthread_mutex_lock(&batches->lock);
	batches->is_closed = true;
	pthread_mutex_unlock(&batches->lock);
	pthread_cond_signal(&batches->has_ready);
}

struct batch *batches_take_ready(struct batches *batches)
{
	pthread_mutex_lock(&batches->lock);
	while (!batches->ready && !batches->is_closed)
		pthread_cond_wait(&batches->has_ready, &batches->lock);

	struct batch *batch = pop(&batches->ready, &batches->ready_count);

	pthread_mutex_unlock(&batches->lock);
	return batch;
}
