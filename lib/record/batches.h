/* Records on their way from the thread that drains the rings to the one that unwinds them. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "target/control.h"

enum {
	BATCH_BYTES = 512 << 10,
	BATCH_LISTED_SAMPLES = 1024,
};

enum batch_entry_kind {
	BATCH_RECORD,	       /* one of the kernel's */
	BATCH_CPU_WIDE_SAMPLE, /* the same, of a thread that had events of its own before */
	BATCH_WALK,	       /* one of the BPF program's: see kernel_walker_decode */
	BATCH_CPU_WIDE_WALK,
	BATCH_COUNT, /* a struct log_event_count, without `sampled` */
	BATCH_ORDER, /* a struct batch_order */
	BATCH_HEAP,  /* a struct heap_message, and its stack */
};

/* A batch's bytes are a series of these, each followed by its contents. */
struct batch_entry {
	uint32_t event; /* or SAMPLER_NO_EVENT */
	uint32_t kind : 8;
	uint32_t size_bytes : 24;
};

struct batch_order {
	uint64_t time_ns;
	enum order order;
};

struct batch {
	struct batch *next;
	uint64_t until_ns; /* no later batch has a record from before this */
	uint64_t lost_samples;
	uint64_t lost_records;
	bool may_lack_mappings;
	size_t size_bytes;
	size_t listed_count;
	uint8_t bytes[BATCH_BYTES];
	/* Where the entries of the first samples lie, but for the BPF program's. */
	uint32_t listed[BATCH_LISTED_SAMPLES];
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
