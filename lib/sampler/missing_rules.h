/* Counts the stacks that were not proved to their root, by the object whose rules were missing. */
#pragma once

#include "base/names.h"
#include "symbol/rule_files.h"
#include "unwind/unwind.h"

/* All zeroes is an empty one. */
struct missing_rules {
	struct names paths;
	ARRAY(uint64_t) stacks; /* by the number of a path */
	uint64_t all_stacks;
};

void missing_rules_release(struct missing_rules *missing);
MUST_CHECK struct error *missing_rules_add(struct missing_rules *missing,
					   const struct stack *stack);
/* If they are 1% or more, prints an indented line with the cure. supplier may be NULL. */
void missing_rules_warn(const struct missing_rules *missing, const struct rule_supplier *supplier,
			FILE *stream);
