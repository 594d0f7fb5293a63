/*
 * The variables in a file's symbol tables. Places are given as a frame's offsets are: the
 * link-time address minus elf_file_link_bias, modulo 2^64.
 */
#pragma once

#include "elf/file.h"

struct elf_variables;

/* debug_file may be NULL. The table needs neither file afterwards. */
MUST_CHECK struct error *elf_variables_load(struct elf_file *file, struct elf_file *debug_file,
					    struct elf_variables **out);
/* Accepts NULL. */
void elf_variables_destroy(struct elf_variables *variables);
DEFINE_AUTO(elf_variables)

/* Whether they are from a full symbol table, and not only the exported ones. */
bool elf_variables_are_complete(const struct elf_variables *variables);
/* Whether one of the file's loaded segments holds that place. */
bool elf_variables_span(const struct elf_variables *variables, uint64_t offset);
/* The mangled name of the variable that holds it, or NULL. */
const char *elf_variables_find(const struct elf_variables *variables, uint64_t offset);
