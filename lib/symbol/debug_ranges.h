/* The addresses that DWARF entries cover, and finding the one that covers an address. */
#pragma once

#include "symbol/debug_entry.h"

struct debug_range {
	uint64_t start;
	uint32_t size;
	uint32_t owner; /* the caller's number for what it belongs to */
};

struct debug_ranges {
	ARRAY_MEMBERS(struct debug_range);
};

/* Takes a unit's base address and the places of its tables from its root entry. */
void debug_unit_read_bases(struct debug_unit *unit, struct debug_entry root);

/* Adds the ranges of an entry's code, if it has any. */
MUST_CHECK struct error *debug_ranges_add(struct debug_ranges *ranges,
					  const struct debug_unit *unit, struct debug_entry entry,
					  uint32_t owner);
MUST_CHECK struct error *debug_ranges_sort(struct debug_ranges *ranges);
/* In sorted ranges, one that holds address, or NULL. */
const struct debug_range *debug_ranges_find(const struct debug_ranges *ranges, uint64_t address);
