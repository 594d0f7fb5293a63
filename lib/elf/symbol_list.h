/* What symbols.c loads and symbol_lookup.c searches. Private to them. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "elf/symbols.h"

struct elf_function {
	uint64_t address;
	const char *name;
	uint32_t size; /* if it is not stated: at first, the rest of the section */
	uint8_t binding;
	bool has_size;
	bool is_indirect;
};

struct elf_symbols {
	ARRAY(struct elf_function) functions; /* sorted by address */
	struct arena stub_names;
	struct gopclntab *go; /* holds the names of a stripped Go program */
};
