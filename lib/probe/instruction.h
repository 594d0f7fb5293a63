/* As much of this machine's instructions as it takes to find the ways out of a function. */
#pragma once

#include "base/cursor.h"

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_RETURN,
	INSTRUCTION_JUMP,	   /* to target */
	INSTRUCTION_BRANCH,	   /* to target, or on to the next */
	INSTRUCTION_INDIRECT_JUMP, /* a tail call, or a switch */
	INSTRUCTION_TABLE_JUMP,	   /* surely a switch */
	INSTRUCTION_TRAP,
};

enum stack_effect {
	STACK_KEPT,
	STACK_GROWS,
	STACK_SHRINKS,
};

struct instruction {
	enum instruction_kind kind;
	enum stack_effect stack;
	size_t size;
	uint64_t target;
	uint64_t data_address;	/* of data that it names relative to itself, or 0 */
	unsigned sum_register;	/* in which it leaves a sum, as before a switch's jump; or 0 */
	unsigned jump_register; /* of an indirect jump, or 0 */
	bool can_be_probed;
	bool is_cheap; /* to probe: the kernel emulates it, and need not single-step */
	/* It leaves the stack pointer and the return address alone, but for what follows. */
	bool is_orderly;
	bool drops_frame;     /* it pops all that was pushed */
	int64_t pushed_bytes; /* negative: popped */
	int64_t stack_reach;  /* it may use memory below the stack pointer plus this */
};

/* Decodes the instruction at address and steps over it. False if there is no valid one. */
bool instruction_decode(struct cursor *code, uint64_t address, struct instruction *out);

/* Two functions in assembly that do nothing: the cheapest kind to probe, and the dearest. */
struct specimen {
	void (*call)(void);
	const char *return_instruction; /* NULL: it takes a return probe */
};

enum {
	SPECIMEN_COUNT = 2
};

extern const struct specimen instruction_specimens[SPECIMEN_COUNT];
