/*
 * A range is kept in the bucket where it starts, among buckets at least as wide as itself. An
 * address can then be in the ranges of just two buckets of each width.
 */
#include "symbol/name_map.h"

#include "log/records.h"

enum {
	FIRST_SHIFT = 9,
	SHIFT_STEP = 3,
	LAST_SHIFT = 63,
	MOST_PASSED = 4096 /* ranges in one bucket; any older ones have long been replaced */
};

struct name_map_entry {
	struct elf_symbol symbol;
	uint32_t older; /* a number plus one, or 0 */
};

struct name_map_bucket {
	uint64_t key;
	uint32_t newest;
};

void name_map_release(struct name_map *map)
{
	free(map->entries.items);
	TABLE_RELEASE(&map->buckets);
	arena_release(&map->names);
	*map = (struct name_map){ 0 };
}

static uint64_t bucket_key(uint64_t number, unsigned shift)
{
	return number << 6 | shift;
}

struct error *name_map_add(struct name_map *map, struct elf_symbol symbol)
{
	unsigned shift = FIRST_SHIFT;
	struct name_map_bucket *bucket;

	while (shift < LAST_SHIFT && symbol.size >> shift)
		shift += SHIFT_STEP;

	uint64_t key = bucket_key(symbol.address >> shift, shift);

	TRY_ALLOC(symbol.name = arena_text(&map->names, symbol.name,
					   strnlen(symbol.name, LOG_LONGEST_NAME)));
	TRY(TABLE_INTERN(&map->buckets, key, &bucket, NULL));
	TRY(ARRAY_PUSH(&map->entries, (struct name_map_entry){ symbol, bucket->newest }));
	bucket->newest = map->entries.count;
	map->used_shifts |= UINT64_C(1) << shift;
	return NULL;
}

static uint32_t newest_in(const struct name_map *map, uint64_t key, uint64_t address, uint32_t best,
			  uint32_t before)
{
	const struct name_map_bucket *bucket = TABLE_FIND(&map->buckets, key);
	uint32_t number = bucket ? bucket->newest : 0;

	for (unsigned passed = 0; number > best && passed < MOST_PASSED; passed++) {
		const struct name_map_entry *entry = &map->entries.items[number - 1];

		if (number < before && address >= entry->symbol.address &&
		    address - entry->symbol.address < entry->symbol.size)
			return number;
		number = entry->older;
	}
	return best;
}

uint32_t name_map_find_before(const struct name_map *map, uint64_t address, uint32_t number)
{
	uint32_t best = 0;

	for (uint64_t shifts = map->used_shifts; shifts; shifts &= shifts - 1) {
		unsigned shift = __builtin_ctzll(shifts);

		best = newest_in(map, bucket_key(address >> shift, shift), address, best, number);
		best = newest_in(map, bucket_key((address >> shift) - 1, shift), address, best,
				 number);
	}
	return best;
}

const struct elf_symbol *name_map_at(const struct name_map *map, uint32_t number)
{
	return &map->entries.items[number - 1].symbol;
}

bool name_map_find(const struct name_map *map, uint64_t address, struct elf_symbol *out)
{
	uint32_t newest = name_map_find_before(map, address, UINT32_MAX);

	if (newest)
		*out = *name_map_at(map, newest);
	return newest;
}
