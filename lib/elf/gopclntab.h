/*
 * The table that Go's runtime keeps for its own tracebacks, and that `-ldflags '-s -w'` leaves in:
 * each function's name, lines and stack pointer offsets. Go 1.16 and later, little-endian.
 * Addresses are link-time. The table is read a page at a time, on first use.
 */
#pragma once

#include "elf/file.h"

struct gopclntab;

/* Leaves *out NULL if file has no such table. file must outlive it. */
MUST_CHECK struct error *gopclntab_open(struct elf_file *file, struct gopclntab **out);
void gopclntab_destroy(struct gopclntab *table);
DEFINE_AUTO(gopclntab)

struct go_function {
	uint64_t address;
	uint64_t size;	   /* up to the next function, so with the padding before that */
	const char *name;  /* valid as long as the table */
	bool is_top_frame; /* FuncFlagTopFrame (Go 1.17): the root of a stack, as runtime.goexit */
	bool writes_sp;	   /* FuncFlagSPWrite (Go 1.17): it switches stacks, which pcsp omits */

	uint32_t pcsp, pcfile, pcln, cu_offset; /* for the calls below */
};

size_t gopclntab_count(const struct gopclntab *table);
/* In order of address. False if that entry is damaged. */
bool gopclntab_at(const struct gopclntab *table, size_t index, struct go_function *out);
bool gopclntab_find(const struct gopclntab *table, uint64_t address, struct go_function *out);

/*
 * pcsp: how far the stack pointer at address lies below its value at the function's entry. On
 * x86 the return address is at sp + *delta_bytes. False in the padding after the function.
 */
bool gopclntab_sp_delta(const struct gopclntab *table, const struct go_function *function,
			uint64_t address, uint32_t *delta_bytes);
/* The innermost source line, which may be that of an inlined function. */
bool gopclntab_line(const struct gopclntab *table, const struct go_function *function,
		    uint64_t address, const char **file, uint32_t *line);
/* The size of the function's instructions, without padding; 0 for C code that cgo linked in. */
uint64_t gopclntab_code_size(const struct gopclntab *table, const struct go_function *function);
