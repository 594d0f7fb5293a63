/* A kernel's list of symbols: lines of `ADDRESS TYPE NAME [MODULE]`, as System.map also has. */
#pragma once

#include "elf/symbols.h"

struct kallsyms;

/* Takes ownership of fd. Reads nothing yet. */
MUST_CHECK struct error *kallsyms_create(int fd, struct kallsyms **out);
void kallsyms_destroy(struct kallsyms *list);
DEFINE_AUTO(kallsyms)

/*
 * Reads on until the function at address is known, trusting that the kernel's own symbols come
 * first and in order. UINT64_MAX reads all, in whatever order.
 */
MUST_CHECK struct error *kallsyms_read_past(struct kallsyms *list, uint64_t address);

bool kallsyms_is_empty(const struct kallsyms *list);

/* Reads on to a function or marker of the kernel proper, and gives its address, or 0. */
MUST_CHECK struct error *kallsyms_find_anchor(struct kallsyms *list, const char *name,
					      uint64_t *address);
/* The lowest address of a module's code, or 0. */
uint64_t kallsyms_module_start(const struct kallsyms *list, const char *module);

/* Strings last as long as list. module is "" for the kernel proper. */
bool kallsyms_find(const struct kallsyms *list, uint64_t address, struct elf_symbol *out,
		   const char **module);
