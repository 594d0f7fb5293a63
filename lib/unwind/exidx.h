/*
 * The unwind tables of 32-bit ARM: .ARM.exidx, and the entries of .ARM.extab that it points to. An
 * entry describes a function's frame as it is at its calls. It is wrong in prologues and epilogues.
 */
#pragma once

#include "elf/unwind_sections.h"
#include "unwind/rule.h"

/* The rule, with RULE_AT_CALLS, for a link-time address. False if there is none that we can use. */
bool exidx_find_rule(const struct arm_exidx *tables, uint64_t address, struct unwind_rule *out);
