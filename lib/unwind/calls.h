/* Whether the instruction before a return address is a call that can lead to a given callee. */
#pragma once

#include "unwind/code.h"

enum call_check {
	CALL_IMPOSSIBLE, /* it is no call, or it calls code that cannot get there */
	CALL_POSSIBLE,	 /* cannot tell: an indirect call, a PLT stub, or unreadable code */
	CALL_CONFIRMED,	 /* it calls that function, or one that jumps to it */
};

/* callee is the address of any instruction of the callee, or with is_return the end of a call. */
enum call_check call_check(struct code_source *code, uint64_t return_address, uint64_t callee,
			   bool is_return);

/* What the call before a return address names; 0 unless it is a direct call. */
uint64_t call_target(struct code_source *code, uint64_t return_address);
