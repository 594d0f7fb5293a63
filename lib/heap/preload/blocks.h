/* The sampled blocks of this process that are not freed yet, by address. It takes no lock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How many of them have each hash: for nearly every free, this is all that is read. */
extern __attribute__((visibility("hidden"))) _Atomic uint16_t blocks_by_hash[1 << 16];

/* Neighbours have neighbouring hashes, so the counts share the cache as well as the blocks do. */
static inline uint16_t blocks_hash(const void *address)
{
	return (uintptr_t)address >> 4 ^ (uintptr_t)address >> 20;
}

static inline bool blocks_may_have(const void *address)
{
	return atomic_load_explicit(&blocks_by_hash[blocks_hash(address)], memory_order_relaxed);
}

/* Only the thread that owns the memory may call these for it. False if the table is full. */
bool blocks_add(const void *address, uint64_t block);
/* Returns the number of the block, or 0 if it was not sampled. */
uint64_t blocks_take(const void *address);
