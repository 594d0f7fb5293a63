/*
 * Where to probe a function: its beginning, and every way out of it. A probe overwrites a byte of
 * the program, so a place is given only if it surely is the start of an instruction.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum way_kind {
	WAY_RETURN,
	WAY_JUMP,     /* to target, outside the function */
	WAY_BRANCH,   /* the same, on a condition */
	WAY_INDIRECT, /* what may be a tail call through a pointer */
};

struct way_out {
	enum way_kind kind;
	uint64_t address;
	uint64_t target;
	bool can_be_probed;
};

struct flow {
	/* Run by every call, with the caller's stack pointer; 0 if none can be probed. */
	uint64_t entry;
	/* The same, or a little further on where a probe costs less; arguments may have changed. */
	uint64_t cheap_entry;
	bool loops; /* it jumps back to its beginning */
	/*
	 * It leaves its return address alone, stays on its stack, makes no system call, and passes
	 * control to nothing but `callees`.
	 */
	bool is_orderly;
	ARRAY(uint64_t) callees; /* complete only if it is orderly */
	ARRAY(struct way_out) ways;
};

/* code is the whole function, which lies at address. */
MUST_CHECK struct error *flow_analyse(struct cursor code, uint64_t address, struct flow *out);
void flow_release(struct flow *flow);
