/*
 * The recorder's end of the memory in heap/shared.h. The processes can write anything there, so
 * each value is read once and checked.
 */
#pragma once

#include "base/error.h"
#include "heap/shared.h"

enum {
	HEAP_FIRST_INTERVAL_BYTES = 64 << 10,
	HEAP_LONGEST_INTERVAL_BYTES = 1 << 30,
};

struct heap_channel;

/* An interval of 0 starts at HEAP_FIRST_INTERVAL_BYTES, and grows while samples come fast. */
MUST_CHECK struct error *heap_channel_create(uint32_t interval_bytes, struct heap_channel **out);
/* Processes that run on stop sampling. */
void heap_channel_destroy(struct heap_channel *channel);
DEFINE_AUTO(heap_channel)

/* The value of HEAP_VARIABLE. */
const char *heap_channel_address(const struct heap_channel *channel);
/* The interval that it starts with. */
uint32_t heap_channel_first_interval_bytes(const struct heap_channel *channel);

/* What the processes could not send, since the start. Safe from any thread. */
struct heap_losses {
	uint64_t samples;
	uint64_t bytes;
	uint64_t frees;
};

struct heap_losses heap_channel_losses(const struct heap_channel *channel);

/* The rest is for one thread, which must call heap_channel_collect again within this time. */
int heap_channel_longest_wait_ms(const struct heap_channel *channel);

/*
 * Lists the messages up to until_ns, on the clock of perf's records. Read the clock first, as for
 * ring_set_merge.
 */
MUST_CHECK struct error *heap_channel_collect(struct heap_channel *channel, uint64_t until_ns);

/* A checked copy of a message, and its stack, which is still in the slot. */
struct heap_delivery {
	struct heap_message message;
	const void *stack;
};

/* Takes the oldest message of the list, unless it is later than until_ns. Otherwise NULL. */
const struct heap_delivery *heap_channel_next(struct heap_channel *channel, uint64_t until_ns);

/* Gives back the slots of all that was listed. Without that, the processes soon have to wait. */
void heap_channel_make_room(struct heap_channel *channel);
