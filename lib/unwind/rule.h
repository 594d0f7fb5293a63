/* How to get from a frame to its caller: one row of a DWARF call frame table. */
#pragma once

#include "unwind/machine.h"

enum location_kind {
	LOCATION_SAME,
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA,	/* saved at the frame's address plus offset */
	LOCATION_IS_CFA,	/* is the frame's address plus offset */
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
	uint32_t expression_size;
	uint16_t base;
	uint8_t kind;
	uint8_t number; /* of the register that it recovers */
};

struct rule {
	struct location cfa; /* the frame's address: the caller's stack pointer */
	struct location return_address;
	uint32_t is_signal; /* the "caller" was interrupted, and its address is no return address */
	uint32_t count;
	struct location saved[UNWIND_REGISTERS]; /* only `count` of them are allocated */
};

static inline size_t rule_size(const struct rule *rule)
{
	return offsetof(struct rule, saved) + rule->count * sizeof(struct location);
}

enum evaluation {
	EVALUATED,
	EVALUATION_OFF_STACK, /* it needs memory outside the copy */
	EVALUATION_FAILED,
};

/* Runs a DWARF expression. `cfa` is its first operand, if it is not NULL. */
enum evaluation expression_evaluate(const struct location *location,
				    const struct registers *registers,
				    const struct stack_copy *stack, const uint64_t *cfa,
				    uint64_t *out);
