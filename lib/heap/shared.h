/*
 * The memory that the recorder shares with every process that has loaded the heap library.
 *
 * A message takes a slot of the first pool whose slots are large enough. Slots have no order among
 * themselves, so a process that is stopped or killed while it writes holds up nobody. The recorder
 * sorts them by time, as it does the kernel's records.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define HEAP_LIBRARY "libpmcprof-heap.so"
/* "ID:TOKEN" in decimal: a System V segment, and the number that it begins with. */
#define HEAP_VARIABLE "PMCPROF_HEAP"

enum heap_message_kind {
	HEAP_MESSAGE_START, /* the library has been loaded, and sees the program's malloc */
	HEAP_MESSAGE_START_BYPASSED, /* the same, but the program has a malloc of its own */
	HEAP_MESSAGE_ALLOCATION,
	HEAP_MESSAGE_FREE,
	HEAP_MESSAGE_KINDS,
};

/* An allocation is followed by its stack, from `sp` up. */
struct heap_message {
	uint64_t time_ns; /* CLOCK_MONOTONIC */
	uint64_t block;	  /* names a sampled allocation; counts from 1 */
	uint64_t size_bytes;
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	uint32_t interval_bytes; /* the mean with which this sample was drawn */
	uint32_t stack_bytes;
	uint32_t pid;
	uint32_t tid;
	int32_t cpu;
	uint32_t kind;
};

enum {
	HEAP_POOLS = 4,
	HEAP_MOST_SLOTS = 16384, /* of one pool */
	HEAP_LARGEST_SLOT_BYTES = 448 << 10,
	HEAP_LARGEST_STACK_BYTES = HEAP_LARGEST_SLOT_BYTES - sizeof(struct heap_message),
};

/* Any other state is the tid of the thread that is writing to the slot. */
#define HEAP_SLOT_EMPTY 0U
#define HEAP_SLOT_READY (UINT32_MAX - 1)
#define HEAP_SLOT_TAKEN UINT32_MAX

/* The recorder counts as gone when its heartbeat is older than this. */
#define HEAP_SILENCE_NS 1000000000ULL

static const struct heap_pool {
	uint32_t size_bytes;
	uint32_t count;
} heap_pools[HEAP_POOLS] = {
	{ sizeof(struct heap_message), HEAP_MOST_SLOTS },
	{ 8 << 10, 1024 },
	{ 64 << 10, 128 },
	{ HEAP_LARGEST_SLOT_BYTES, 16 },
};

struct heap_shared {
	/* Written by the recorder. */
	uint64_t token;
	_Atomic uint64_t heartbeat_ns; /* CLOCK_MONOTONIC; 0 once the recording has ended */
	_Atomic uint32_t interval_bytes;

	/* Written by the processes. */
	_Alignas(64) _Atomic uint64_t last_block;
	_Atomic uint64_t lost_samples;
	_Atomic uint64_t lost_bytes; /* about what those samples stood for */
	_Atomic uint64_t lost_frees;

	/* The next slot to try. The recorder sets it back, so that few pages are in use. */
	_Atomic uint32_t next_slot[HEAP_POOLS];
	_Atomic uint32_t states[HEAP_POOLS][HEAP_MOST_SLOTS];
	_Alignas(4096) uint8_t slots[];
};

/* From the start of the shared memory. Slot 0 of pool HEAP_POOLS is its end. */
static inline size_t heap_slot_offset(unsigned pool, size_t index)
{
	size_t offset = offsetof(struct heap_shared, slots);

	for (unsigned before = 0; before < pool; before++)
		offset += (size_t)heap_pools[before].size_bytes * heap_pools[before].count;
	return index ? offset + index * heap_pools[pool].size_bytes : offset;
}
