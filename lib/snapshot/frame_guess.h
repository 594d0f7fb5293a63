/*
 * /proc/TID/syscall lacks the frame pointer, without which code built with frame pointers cannot be
 * unwound. For a thread that may not be stopped, its value is guessed by searching the stack.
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
