/* Named ranges that arrive in any order, between lookups, and may replace one another. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/table.h"
#include "elf/symbols.h"

struct name_map {
	ARRAY(struct name_map_entry) entries;
	struct table buckets;
	struct arena names;
	uint64_t used_shifts;
};

struct name_map name_map_empty(void);
/* The map is then empty, and can be used again. */
void name_map_release(struct name_map *map);

/* Copies at most LOG_LONGEST_NAME bytes of the name. */
MUST_CHECK struct error *name_map_add(struct name_map *map, struct elf_symbol symbol);
/* The newest range that holds address. Its name lasts as long as the map. */
bool name_map_find(const struct name_map *map, uint64_t address, struct elf_symbol *out);
