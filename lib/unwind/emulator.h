/*
 * Runs instructions without knowing any values. Each register and saved word is kept as a formula
 * over the registers at the first instruction: "the word at rbp + 8", or "rsp + 24".
 */
#pragma once

#include "unwind/arch.h"

enum {
	/* Bases of a formula, besides registers: */
	FORMULA_UNKNOWN = NO_REGISTER,
	FORMULA_CONSTANT = 0xfd,
	FORMULA_NEW_STACK = 0xfc, /* the stack pointer after an alignment or an alloca */

	MOST_FORMULA_LOADS = 2,
	MOST_SAVED_WORDS = 32,
};

/* With two loads, *(*(base + inner[0]) + inner[1]) + offset. With none, base + offset. */
struct formula {
	uint8_t base;
	uint8_t loads;
	int32_t inner[MOST_FORMULA_LOADS]; /* inner[0] also tells new stacks apart */
	int32_t offset;
};

struct saved_word {
	struct formula address;
	struct formula value;
};

struct emulator {
	struct formula registers[UNWIND_REGISTERS];
	uint8_t compared; /* with the stack pointer by the last instruction, or NO_REGISTER */
	size_t saved_count;
	struct saved_word saved[MOST_SAVED_WORDS];
};

static inline struct formula formula_of_register(unsigned number)
{
	return (struct formula){ .base = number };
}

static inline struct formula formula_plus(struct formula formula, int64_t amount)
{
	formula.offset = (int32_t)(formula.offset + amount);
	return formula;
}

/* Both are known, and differ in their offsets at most. */
static inline bool formula_is_near(struct formula a, struct formula b)
{
	return a.base == b.base && a.base != FORMULA_UNKNOWN && a.loads == b.loads &&
	       a.inner[0] == b.inner[0] && a.inner[1] == b.inner[1];
}

/* Of two that are near each other, a - b. */
static inline int64_t formula_distance(struct formula a, struct formula b)
{
	return (int64_t)a.offset - b.offset;
}

static inline bool formula_equals(struct formula a, struct formula b)
{
	return formula_is_near(a, b) && a.offset == b.offset;
}

/* Where a value was loaded from; unknown unless it is just such a word. */
struct formula formula_address(struct formula value);

/* `known` has a bit for each register whose first value may be used. */
void emulator_start(struct emulator *emulator, uint32_t known);
/* A call is run as a whole: it returns, having changed all but the callee-saved registers. */
void emulator_run(struct emulator *emulator, const struct arch *arch, const struct insn *insn);

struct formula emulator_load(const struct emulator *emulator, struct formula address);
/* The word that holds a value, or NULL. */
const struct saved_word *emulator_find_saved(const struct emulator *emulator, struct formula value);
