/*
 * A machine instruction, as far as it bears on the stack: where control goes next, and how it
 * moves whole words between general registers and memory. Registers have their DWARF numbers.
 */
#pragma once

#include "unwind/machine.h"

enum {
	LONGEST_INSN_BYTES = 16,
	MOST_INSN_EFFECTS = 17, /* ARM's push and pop */
};

enum insn_flow {
	INSN_NEXT,
	INSN_SYSCALL,
	INSN_BRANCH, /* to the target, or on to the next instruction */
	INSN_CALL,
	INSN_JUMP,
	INSN_TAIL_CALL, /* an indirect jump of a form that only leaves a function, as in a PLT */
	INSN_RETURN,
	INSN_TRAP,
};

enum insn_effect_kind {
	EFFECT_SET,	 /* reg = base + offset; a base of NO_REGISTER counts as 0 */
	EFFECT_LOAD,	 /* reg = *(base + offset) */
	EFFECT_STORE,	 /* *(base + offset) = reg, or an unknown value for NO_REGISTER */
	EFFECT_ADD,	 /* reg = base + the register whose number is offset */
	EFFECT_SUBTRACT, /* reg = base - the register whose number is offset */
	EFFECT_COMPARE,	 /* the stack pointer with reg */
};

struct insn_effect {
	uint8_t kind;
	uint8_t reg;
	uint8_t base;
	int32_t offset;
};

struct insn {
	uint64_t address;
	uint64_t target; /* of a call, jump or branch; 0 if it is indirect */
	enum insn_flow flow;
	uint8_t length;
	bool is_padding;
	uint8_t return_register; /* of a return or tail call; NO_REGISTER: the top of the stack */
	uint16_t popped_bytes;	 /* of arguments, by a return */
	/* It may not run, and nor may the rest of this many bytes from its start; or 0. */
	uint8_t skipped_bytes;

	uint32_t clobbered; /* a bit for each register that is changed in a way not listed below */
	size_t effect_count;
	struct insn_effect effects[MOST_INSN_EFFECTS]; /* in order */
};

static inline void insn_add_effect(struct insn *insn, enum insn_effect_kind kind, unsigned reg,
				   unsigned base, int32_t offset)
{
	insn->effects[insn->effect_count++] = (struct insn_effect){ kind, reg, base, offset };
}

/* A field of an instruction. */
static inline unsigned insn_bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static inline int32_t insn_signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->length;
}

static inline bool insn_is_indirect_jump(const struct insn *insn)
{
	return insn->flow == INSN_TAIL_CALL || (insn->flow == INSN_JUMP && !insn->target);
}

/* Control does not go on to the next instruction, unless this one is skipped. */
static inline bool insn_ends_block(const struct insn *insn)
{
	return insn->flow >= INSN_JUMP;
}

/* Each fills in an insn that is zero but for its address. False if the bytes are no instruction. */
bool arm64_decode(struct cursor code, struct insn *insn);
bool i386_decode(struct cursor code, struct insn *insn);
bool riscv64_decode(struct cursor code, struct insn *insn);
bool x86_64_decode(struct cursor code, struct insn *insn);
