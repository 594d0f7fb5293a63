/* The functions in a file's symbol tables or .gopclntab, and its PLT stubs as NAME@plt. */
#pragma once

#include "elf/file.h"

struct elf_symbol {
	uint64_t address; /* link-time */
	uint64_t size;
	const char *name; /* mangled, with no version; valid as long as the table and its file */
	bool is_indirect; /* an ifunc: this code only chooses the function to run */
	bool is_label;	  /* not declared to be a function, so it may be data among the code */
};

struct elf_symbols;

/* A stripped file gives a table with little or nothing in it. file must outlive the table. */
MUST_CHECK struct error *elf_symbols_load(struct elf_file *file, struct elf_symbols **out);
void elf_symbols_destroy(struct elf_symbols *symbols);
DEFINE_AUTO(elf_symbols)

/* The function that holds address. False between functions: a neighbour's name is a guess. */
bool elf_symbols_find(const struct elf_symbols *symbols, uint64_t address, struct elf_symbol *out);

struct address_range {
	uint64_t start;
	uint64_t end;
};

/* The addresses around one, up to where the nearest functions start or end. */
struct address_range elf_symbols_alike(const struct elf_symbols *symbols, uint64_t address);

/* Steps through the names that start at an address. *position starts at 0. */
bool elf_symbols_next_alias(const struct elf_symbols *symbols, uint64_t address, size_t *position,
			    const char **name);

/* Every function in order of address, aliases included. */
size_t elf_symbols_count(const struct elf_symbols *symbols);
struct elf_symbol elf_symbols_at(const struct elf_symbols *symbols, size_t index);

/* The value of a symbol of any kind in the full table, or 0. It goes through the whole table. */
uint64_t elf_symbol_value(struct elf_file *file, const char *name);

/* How widely a name is known, most widely first. */
enum elf_binding {
	ELF_GLOBAL,
	ELF_WEAK,
	ELF_LOCAL,
	ELF_LABEL, /* not declared to be a function */
};

/* Of two names for one function, whether the first is the one that a programmer would know. */
bool elf_alias_is_better(const char *name, enum elf_binding binding, const char *other,
			 enum elf_binding other_binding);
