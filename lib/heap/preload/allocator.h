/* What the files that stand in for the allocator's functions have in common. */
#pragma once

#include "heap/preload/countdown.h"

#define EXPORTED __attribute__((visibility("default")))

/*
 * Makes a call that allocates, and counts its bytes. Some functions are made of others that we
 * stand in for, as libstdc++'s operator new is of malloc: then those have counted already. This
 * keeps no flag that an exception would have to clear.
 */
#define ALLOCATE(call, size_bytes)                                                                 \
	({                                                                                         \
		size_t left_bytes_ = countdown.left_bytes;                                         \
		uint32_t expiries_ = countdown.expiries;                                           \
		void *address_ = (call);                                                           \
                                                                                                   \
		countdown.left_bytes != left_bytes_ || countdown.expiries != expiries_ ||          \
				countdown_pass(size_bytes)                                         \
			? address_                                                                 \
			: countdown_expire(address_, size_bytes);                                  \
	})

/* Call it before the memory goes back to the allocator, which may give it to another thread. */
static inline void allocator_note_free(const void *address)
{
	if (__builtin_expect(blocks_may_have(address), 0))
		countdown_free(blocks_take(address));
}
