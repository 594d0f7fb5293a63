#include "base/array.h"

#include <string.h>

enum {
	DIGIT_BITS = 8,
	DIGIT_VALUES = 1 << DIGIT_BITS
};

struct error *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(MAX(wanted, *capacity * 2), 8);
	void *block;

	memcpy(&block, items, sizeof(block));
	TRY_ALLOC(block = reallocarray(block, grown, item_size));
	memcpy(items, &block, sizeof(block));
	*capacity = grown;
	return NULL;
}

struct error *array_resize(void *items, size_t *count, size_t *capacity, size_t wanted,
			   size_t item_size)
{
	char *block;

	if (wanted > *capacity || !*capacity)
		TRY(array_grow(items, capacity, wanted, item_size));
	memcpy(&block, items, sizeof(block));
	if (wanted > *count)
		memset(block + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return NULL;
}

static uint64_t key_at(const void *items, size_t index, size_t item_size)
{
	uint64_t key;

	memcpy(&key, (const char *)items + index * item_size, sizeof(key));
	return key;
}

static void distribute(const char *from, char *to, size_t count, size_t item_size, unsigned shift)
{
	size_t next[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		next[(key_at(from, i, item_size) >> shift) % DIGIT_VALUES + 1]++;
	for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++) {
		size_t place = next[(key_at(from, i, item_size) >> shift) % DIGIT_VALUES]++;

		memcpy(to + place * item_size, from + i * item_size, item_size);
	}
}

struct error *array_sort_by_key(void *items, size_t count, size_t item_size)
{
	AUTO_FREE char *spare = NULL;
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		uint64_t before = key_at(items, i - 1, item_size);
		uint64_t key = key_at(items, i, item_size);

		varying |= before ^ key;
		is_sorted &= before <= key;
	}
	if (is_sorted)
		return NULL;
	TRY_ALLOC(spare = reallocarray(NULL, count, item_size));

	char *from = items;
	char *to = spare;

	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		if ((varying >> shift) % DIGIT_VALUES == 0)
			continue;
		distribute(from, to, count, item_size, shift);

		char *sorted = to;

		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
	return NULL;
}

size_t array_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;

	/* No branch depends on the keys, so both of the next probes can be fetched ahead. */
	for (size_t half; (half = count / 2); count -= half) {
		__builtin_prefetch((const char *)items + (low + half / 2) * item_size);
		__builtin_prefetch((const char *)items + (low + half + half / 2) * item_size);
		low += key_at(items, low + half, item_size) <= key ? half : 0;
	}
	return low + (count && key_at(items, low, item_size) <= key);
}
