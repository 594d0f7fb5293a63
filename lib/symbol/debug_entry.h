/* The entries (DIEs) of a DWARF unit and their attributes. What is damaged reads as absent. */
#pragma once

#include "base/array.h"
#include "symbol/debug_file.h"

/* All zeroes is no entry. */
struct debug_entry {
	struct debug_file *file;
	Dwarf_Die die;
};

void debug_entry_release(struct debug_entry *entry);

struct debug_entry debug_entry_at(struct debug_file *file, uint64_t offset);
struct debug_entry debug_entry_child(struct debug_entry entry);
/* Releases the entry and puts its next sibling in its place. */
void debug_entry_advance(struct debug_entry *entry);
/* The entry that an attribute refers to, which may be in the shared file. */
struct debug_entry debug_entry_follow(struct debug_entry entry, unsigned attribute);

uint64_t debug_entry_offset(struct debug_entry entry);
unsigned debug_entry_tag(struct debug_entry entry);
/* In a .dwp file, the offset of the unit's contribution to a DW_SECT_ section; otherwise 0. */
uint64_t debug_entry_part_offset(struct debug_entry entry, unsigned section);
/* Lasts as long as the file; NULL if there is none. */
const char *debug_entry_text(struct debug_entry entry, unsigned attribute);

/* A constant, an address, an offset or an index, as the form says. */
struct debug_value {
	uint64_t number;
	unsigned form; /* 0 if there is no such attribute */
};

struct debug_value debug_entry_value(struct debug_entry entry, unsigned attribute);

/* What it takes to read the addresses in a unit. */
struct debug_unit {
	struct debug_file *file;
	uint64_t root; /* the offset of its first entry */
	uint64_t split_id;
	uint16_t version, address_size, offset_size;
	/* It has .debug_addr and .debug_ranges. For a split unit, that is the skeleton's file. */
	struct debug_file *linked;
	uint64_t base_address, address_base, ranges_base, list_base;
	uint64_t code_start; /* the linker points discarded code at addresses below this */
};

/* Steps to the file's next unit. The root entry is the caller's to release. */
bool debug_unit_next(struct debug_file *file, struct debug_unit *unit, struct debug_entry *root);
