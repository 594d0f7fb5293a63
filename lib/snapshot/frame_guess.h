/*
 * A thread that is not stopped does not give away its frame pointer, which code built with frame
 * pointers needs for its first step. But the chain lies on the stack, and its start can be found.
 */
#pragma once

#include "sampler/walker.h"

/*
 * stack came from a walk without a frame pointer. If one can be found that leads to the root, it
 * is replaced, and the first frame that depends on the choice is marked as a guess.
 */
MUST_CHECK struct error *frame_guess_improve(struct walker *walker, struct process *process,
					     struct registers registers,
					     const struct stack_copy *copy, struct stack *stack);
