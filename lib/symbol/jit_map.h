/* The names that a runtime writes to perf-PID.map: lines of `START SIZE NAME`. */
#pragma once

#include "elf/symbols.h"

struct jit_map;

/* Takes ownership of fd, which may still be growing. Reads nothing yet. */
MUST_CHECK struct error *jit_map_create(int fd, struct jit_map **out);
void jit_map_destroy(struct jit_map *map);
DEFINE_AUTO(jit_map)

/* Reads the whole lines that were added since the last call. */
MUST_CHECK struct error *jit_map_refresh(struct jit_map *map);

/* For a file that will grow no more: the same, and a last line that has no newline. */
MUST_CHECK struct error *jit_map_finish(struct jit_map *map);

/* The newest function that holds address. Its name is valid until the next refresh. */
bool jit_map_find(const struct jit_map *map, uint64_t address, struct elf_symbol *out);
