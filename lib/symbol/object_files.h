/* The ELF files of one object and the tables in them, each found and read on first use. */
#pragma once

#include "elf/gopclntab.h"
#include "elf/symbols.h"
#include "symbol/debug_info.h"
#include "unwind/cfi.h"

enum {
	SYMBOL_TABLES = 3
};

/* Set search and object, and zero the rest. */
struct object_files {
	struct search *search;
	const struct log_object *object;
	struct found_file own, debug;
	bool has_sought_own, has_sought_debug;
	struct elf_file *mini_debug_info;
	struct elf_symbols *tables[SYMBOL_TABLES];
	bool has_sought_table[SYMBOL_TABLES];
	struct debug_info *dwarf;
	bool has_sought_dwarf;
	struct cfi *cfi[2]; /* of own and of debug */
	struct gopclntab *gopclntab;
	bool has_sought_gopclntab;
	uint64_t anchor_address;
};

/* Those of one of a symbolizer's objects. */
struct object_files *symbolizer_object_files(struct symbolizer *symbolizer, uint32_t id);

void object_files_release(struct object_files *files);

/* These return a NULL file if there is none. The object's own file may be stripped. */
struct found_file object_files_own(struct object_files *files);
struct found_file object_files_separate_debug(struct object_files *files);
struct elf_file *object_files_with_code(struct object_files *files);

/* Each gives NULL if the object has none. */
MUST_CHECK struct error *object_files_dwarf(struct object_files *files, struct debug_info **out);
MUST_CHECK struct error *object_files_gopclntab(struct object_files *files,
						const struct gopclntab **out);

/* The link-time address of an offset. False if no file could confirm it. */
bool object_files_address(struct object_files *files, uint64_t offset, uint64_t *address);

/* One of the SYMBOL_TABLES, the fullest first, or NULL if the object lacks that one. */
MUST_CHECK struct error *object_files_table(struct object_files *files, size_t index,
					    const struct elf_symbols **out);

/* Leaves out->name NULL if no symbol table has a function at that link-time address. */
MUST_CHECK struct error *object_files_find(struct object_files *files, uint64_t address,
					   struct elf_symbol *out);

/* The extent of the unwind entry for a link-time address; out->size is 0 if there is none. */
MUST_CHECK struct error *object_files_find_range(struct object_files *files, uint64_t address,
						 struct elf_symbol *out);

/*
 * A linker may fold equal functions into one (--icf), which then has all their names but the DWARF
 * of only one. These give a function from object_files_find the name that its DWARF has.
 */
bool object_files_may_be_folded(const struct object_files *files,
				const struct elf_symbol *function);
void object_files_prefer_alias(const struct object_files *files, const char *name,
			       struct elf_symbol *function);
