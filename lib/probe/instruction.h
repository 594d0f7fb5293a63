/* Decodes this machine's instructions as far as it takes to find a function's exits. */
#pragma once

#include "base/cursor.h"

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_RETURN,
	INSTRUCTION_JUMP,	   /* to target */
	INSTRUCTION_BRANCH,	   /* to target, or on to the next */
	INSTRUCTION_INDIRECT_JUMP, /* a tail call, or a switch */
	INSTRUCTION_TABLE_JUMP,	   /* certainly a switch */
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
	uint64_t data_address;	/* of a PC-relative operand, or 0 */
	unsigned sum_register;	/* the destination of an add, as before a switch's jump; or 0 */
	unsigned jump_register; /* of an indirect jump, or 0 */
	bool can_be_probed;
	bool is_cheap; /* to probe: the kernel emulates it, and need not single-step */
	/* It uses the stack pointer only as the three members below describe. */
	bool has_simple_stack;
	bool drops_frame;     /* it pops all that was pushed */
	int64_t pushed_bytes; /* negative: popped */
	int64_t stack_reach;  /* it may use memory below the stack pointer plus this */
};

/* Decodes the instruction at address and steps over it. False if there is no valid one. */
bool instruction_decode(struct cursor *code, uint64_t address, struct instruction *out);

/* Empty functions that measure the cost of probes: the cheapest kind, and the most costly. */
struct calibration_function {
	void (*call)(void);
	const char *return_instruction; /* NULL: use a uretprobe */
};

enum {
	CALIBRATION_FUNCTIONS = 2
};

extern const struct calibration_function calibration_functions[CALIBRATION_FUNCTIONS];
