/*
 * How to get from a frame to its caller: one row of a DWARF call frame table. The CFA (canonical
 * frame address) is the caller's stack pointer.
 */
#pragma once

#include "unwind/machine.h"

enum location_kind {
	LOCATION_SAME,
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA,	/* saved at the CFA plus offset */
	LOCATION_IS_CFA,	/* is the CFA plus offset */
	LOCATION_AT_REGISTER,	/* is the word at register `base` plus offset, plus addend */
	LOCATION_IS_REGISTER,	/* is register `base` plus offset */
	LOCATION_AT_EXPRESSION, /* saved where the expression points */
	LOCATION_IS_EXPRESSION,
};

/* It has no padding, so that rules can be hashed. */
struct location {
	union {
		int64_t offset;
		const uint8_t *expression;
	};
	union {
		int32_t addend;
		uint32_t expression_size;
	};
	uint16_t base;
	uint8_t kind;
	uint8_t number; /* of the register that it recovers */
};

enum {
	RULE_SIGNAL_FRAME = 1,	  /* the "caller" was interrupted, and made no call */
	RULE_ENDS_FUNCTION = 2,	  /* it is for the last byte of its unwind entry */
	RULE_DERIVED = 4,	  /* from instructions, not from a table */
	RULE_UNCERTAIN = 8,	  /* derived from a guess at the function's entry */
	RULE_POPS_ARGUMENTS = 16, /* the function returns with a stack pointer above the CFA */
	RULE_AT_CALLS = 32, /* from .ARM.exidx: for a whole function, but true only in its body */
};

struct unwind_rule {
	struct location cfa;
	struct location return_address;
	uint32_t flags;
	uint32_t count;
	struct location saved[UNWIND_REGISTERS]; /* only `count` of them are allocated */
};

static inline size_t rule_size(const struct unwind_rule *rule)
{
	return offsetof(struct unwind_rule, saved) + rule->count * sizeof(struct location);
}

/* NULL if the register still has the caller's value. */
static inline const struct location *rule_find_saved(const struct unwind_rule *rule,
						     unsigned number)
{
	for (size_t i = 0; i < rule->count; i++)
		if (rule->saved[i].number == number)
			return &rule->saved[i];
	return NULL;
}

enum evaluation {
	EVALUATED,
	EVALUATION_OFF_STACK, /* it needs a word outside the copy, and gives that word's address */
	EVALUATION_FAILED,
};

/* Runs a DWARF expression. `cfa` is its first operand, if it is not NULL. */
enum evaluation expression_evaluate(const struct location *location,
				    const struct registers *registers,
				    const struct stack_copy *stack, const uint64_t *cfa,
				    uint64_t *out);
