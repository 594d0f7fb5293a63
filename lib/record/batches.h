/* Records on their way from the thread that drains the rings to the one that unwinds them. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

enum {
	BATCH_BYTES = 512 << 10
};

/* Before each record. */
struct batch_entry {
	uint32_t event;
	uint32_t size_bytes;
};

struct batch {
	struct batch *next;
	uint64_t until_ns; /* no later batch has a record from before this */
	uint64_t lost_samples;
	uint64_t lost_records;
	bool may_lack_mappings;
	size_t size_bytes;
	uint8_t bytes[BATCH_BYTES];
};

struct batches {
	pthread_mutex_t lock;
	pthread_cond_t has_ready;
	struct batch *ready;
	struct batch *newest_ready;
	size_t ready_count;
	struct batch *spare;
	size_t spare_count;
	bool is_closed;
};

#define BATCHES_EMPTY ((struct batches){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER })

void batches_release(struct batches *batches);

/* An empty batch, or NULL if memory runs out. */
struct batch *batches_take_empty(struct batches *batches);
void batches_put_ready(struct batches *batches, struct batch *batch);
size_t batches_waiting(struct batches *batches);
/* No more will come. */
void batches_close(struct batches *batches);

/* Waits for the oldest. NULL after the last. */
struct batch *batches_take_ready(struct batches *batches);
void batches_put_empty(struct batches *batches, struct batch *batch);
