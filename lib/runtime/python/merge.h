/*
 * Puts Python's frames among the native ones, each under the call of the interpreter that runs it.
 */
#pragma once

#include "runtime/python/codes.h"
#include "unwind/arch.h"

/* How to tell the native frames of _PyEval_EvalFrameDefault. */
struct python_interpreter {
	const struct arch *arch;
	struct object *object;
	uint64_t start, end;
	/*
	 * The compiler moves the function's cold paths elsewhere. These are found as they are met.
	 */
	uint64_t frame_bytes;
	uint64_t cold_start, cold_end;
};

/*
 * `words` are those of a sample: see shared.h. If there are none, or they could not be read, a
 * frame says so. `scratch` is only to save allocations.
 */
MUST_CHECK struct error *python_merge(struct python_interpreter *interpreter,
				      struct python_codes *codes, struct cursor words,
				      struct stack *scratch, struct stack *stack);
