/*
 * Looks up one exported symbol as the loader does, by hash: a few small reads, whatever the file.
 */
#pragma once

#include "elf/file.h"

struct exported_symbol {
	uint64_t address; /* link-time */
	uint64_t size;
};

/* Where a file's dynamic symbols are, as offsets in it. All zeroes: it has none. */
struct export_tables {
	uint64_t gnu_hash, hash, symbols, names;
};

/* Only 64-bit files in this machine's byte order have any. */
struct export_tables exports_locate(const struct elf_file *file);
/* False unless the file defines it. */
bool exports_lookup(const struct elf_file *file, const struct export_tables *tables,
		    const char *name, struct exported_symbol *out);
/* Both steps in one. */
bool exports_find(const struct elf_file *file, const char *name, struct exported_symbol *out);
