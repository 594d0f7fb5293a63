/*
 * Finds a function's entry and exits by following its control flow. A uprobe overwrites code with a
 * breakpoint, so an address is given only if it is certain to start an instruction.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum exit_kind {
	EXIT_BY_RETURN,
	EXIT_BY_JUMP,	  /* to target, outside the function */
	EXIT_BY_BRANCH,	  /* the same, on a condition */
	EXIT_BY_INDIRECT, /* what may be a tail call through a pointer */
};

struct function_exit {
	enum exit_kind kind;
	uint64_t address;
	uint64_t target;
	bool can_be_probed;
};

struct control_flow {
	/* An instruction that every call runs before it moves the stack pointer; 0 if none can be
	 * probed. */
	uint64_t entry;
	/* The same, or a little further on where a probe costs less; arguments may have changed. */
	uint64_t cheap_entry;
	bool loops; /* it jumps back to its beginning */
	/*
	 * It never touches its return address or switches stacks, makes no system call, and passes
	 * control only to `callees`.
	 */
	bool has_simple_stack;
	ARRAY(uint64_t) callees; /* complete only with a simple stack */
	ARRAY(struct function_exit) exits;
};

/* code is the whole function, which lies at address. */
MUST_CHECK struct error *control_flow_analyse(struct cursor code, uint64_t address,
					      struct control_flow *out);
void control_flow_release(struct control_flow *flow);
