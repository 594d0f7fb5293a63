#include "heap/preload/blocks.h"

#include <stddef.h>

/*
 * An address has a bucket on each level, and goes into the first that has room. Each level is four
 * times as large as the one before, and its pages are not touched until it is needed.
 */
enum {
	BUCKET_PLACES = 8,
	FIRST_LEVEL_BITS = 10,
	LEVELS = 4,
	PLACES = (BUCKET_PLACES << FIRST_LEVEL_BITS) * (1 + 4 + 16 + 64),
};

_Atomic uint16_t blocks_by_hash[1 << 16];
static _Alignas(64) _Atomic uintptr_t addresses[PLACES];
static uint64_t numbers[PLACES];
static _Atomic unsigned used_levels; /* a bit for each */

static size_t first_place(const void *address, unsigned level)
{
	unsigned bits = FIRST_LEVEL_BITS + 2 * level;
	size_t earlier_buckets = ((1U << bits) - (1U << FIRST_LEVEL_BITS)) / 3;
	uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);

	return (earlier_buckets + (hash >> (64 - bits))) * BUCKET_PLACES;
}

bool blocks_add(const void *address, uint64_t block)
{
	for (unsigned level = 0; level < LEVELS; level++) {
		size_t first = first_place(address, level);

		if (!(used_levels >> level & 1))
			used_levels |= 1U << level;
		for (size_t place = first; place < first + BUCKET_PLACES; place++) {
			uintptr_t none = 0;

			if (addresses[place] ||
			    !atomic_compare_exchange_strong(&addresses[place], &none,
							    (uintptr_t)address))
				continue;
			numbers[place] = block;
			blocks_by_hash[blocks_hash(address)]++;
			return true;
		}
	}
	return false;
}

uint64_t blocks_take(const void *address)
{
	for (unsigned level = 0; address && used_levels >> level; level++) {
		size_t first = first_place(address, level);

		for (size_t place = first; place < first + BUCKET_PLACES; place++) {
			if (addresses[place] != (uintptr_t)address)
				continue;

			uint64_t block = numbers[place];

			addresses[place] = 0;
			blocks_by_hash[blocks_hash(address)]--;
			return block;
		}
	}
	return 0;
}
