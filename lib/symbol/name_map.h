/* Named ranges that arrive in any order, between lookups, and may replace one another. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/table.h"
#include "elf/symbols.h"

/* All zeroes is an empty one. */
struct name_map {
	ARRAY(struct name_map_entry) entries;
	TABLE(struct name_map_bucket) buckets;
	struct arena names;
	uint64_t used_shifts;
};

/* The map is then empty, and can be used again. */
void name_map_release(struct name_map *map);

/* Copies at most LOG_LONGEST_NAME bytes of the name. */
MUST_CHECK struct error *name_map_add(struct name_map *map, struct elf_symbol symbol);
/* The newest range that holds address. Its name lasts as long as the map. */
bool name_map_find(const struct name_map *map, uint64_t address, struct elf_symbol *out);
/* Ranges are numbered from 1 as they arrive. The newest below `number` that holds address, or 0. */
uint32_t name_map_find_before(const struct name_map *map, uint64_t address, uint32_t number);
/* Valid until the next add. */
const struct elf_symbol *name_map_at(const struct name_map *map, uint32_t number);
