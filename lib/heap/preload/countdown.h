/*
 * Decides which allocations are sampled. Each thread counts down bytes from a number with an
 * exponential distribution, so every byte has the same chance, whatever the program's rhythm.
 * None of these calls changes errno.
 */
#pragma once

#include "heap/preload/blocks.h"

#include <stddef.h>

struct countdown {
	size_t left_bytes; /* until the next look at the recorder's interval, or the next sample */
	uint64_t later_bytes; /* from there to the sample */
	uint64_t random;
	uint32_t interval_bytes; /* with which it was drawn; 0 if it has not been */
	uint32_t expiries;
};

extern __attribute__((visibility("hidden"),
		      tls_model("initial-exec"))) _Thread_local struct countdown countdown;

/* Counts the bytes, unless they are too many for that: then call countdown_expire. */
static inline bool countdown_pass(size_t size_bytes)
{
	if (__builtin_expect(size_bytes >= countdown.left_bytes, 0))
		return false;
	countdown.left_bytes -= size_bytes;
	return true;
}

/* Samples the allocation if it is due. `address` is NULL if it failed, and is returned. */
void *countdown_expire(void *address, size_t size_bytes);
/* Makes the calling thread draw anew: a child of fork must not repeat its parent's numbers. */
void countdown_restart(void);

/* Reports the free of a block that blocks_take gave; 0 is none. */
void countdown_free(uint64_t block);
/* Puts back what blocks_take gave, as the block was not freed after all. */
void countdown_keep(const void *address, uint64_t block);
