/* Unwind rules from the table that Go's runtime keeps for its own tracebacks. */
#pragma once

#include "elf/gopclntab.h"
#include "unwind/code.h"

/* False if the table does not describe that link-time address. */
bool go_find_rule(const struct arch *arch, const struct gopclntab *table, uint64_t address,
		  struct unwind_rule *rule, enum code_kind *kind);
