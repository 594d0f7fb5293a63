/*
 * Derives an unwind rule from instructions, for code that has no table.
 *
 * The first way needs no knowledge of where the function starts: it emulates a path from the
 * address to a return, and so sees where the return address and the caller's registers come from.
 * A function that never returns, or goes on only through a jump table, is emulated from its entry
 * to the address instead.
 */
#pragma once

#include "unwind/code.h"

/* What has become of the frame pointer between a function's entry and an address. */
enum frame_pointer_fate {
	FATE_UNKNOWN,
	FATE_UNTOUCHED,
	FATE_FRAME_RECORD, /* it points at its own saved value */
	FATE_OTHER_USE,
};

/* In each, is_return says that the address follows a call that is in progress. */

bool derive_rule(struct code_source *code, uint64_t address, bool is_return, bool is_generated,
		 struct unwind_rule *out);
/* Supposing that `entry` was called. False if it does not lead to the address. */
bool derive_rule_from_entry(struct code_source *code, uint64_t entry, uint64_t address,
			    bool is_return, struct unwind_rule *out);
enum frame_pointer_fate derive_frame_pointer_fate(struct code_source *code, uint64_t address,
						  bool is_return, bool is_generated);

/*
 * A path leads from the address to a call, with no change to the stack pointer or to this register.
 * So the frame is already, and still, as it is at that call. Needs a link register.
 */
bool derive_is_in_body(struct code_source *code, uint64_t address, unsigned frame_register);

/* No path from the address leads to a return, or to a jump that cannot be followed. */
bool derive_never_returns(struct code_source *code, uint64_t address);
