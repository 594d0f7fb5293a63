/*
 * Completes a stack that is deeper than the copy from a recent one of the same thread.
 *
 * The two must overlap: the outermost frames in the copy must stand in the recent stack at the same
 * stack addresses, with the same return addresses and saved registers. The frames beyond must
 * have been seen lately, in a copy or in the running thread. And none of them may be a caller
 * that this thread has been seen to exchange for another beneath just such an overlap.
 */
#pragma once

#include "unwind/unwind.h"

enum {
	MOST_TWINS = 16
};

/* All zeroes is a thread of which nothing is known. */
struct stack_memory {
	struct stack recent; /* whole, or the outer part of a whole stack */
	uint64_t seen_ns;    /* when its outermost frames were last really seen */
	uint64_t twins[MOST_TWINS];
	size_t twin_count;
};

/* Tells whether the running thread still has these frames. */
typedef bool frames_checker(void *context, const struct frame *frames, size_t count);

void stack_memory_release(struct stack_memory *memory);

/*
 * Learns from stack, whose frames from `first` on came from the unwinder, and completes it if it
 * is cut and can be. check may be NULL.
 */
MUST_CHECK struct error *stack_join(struct stack_memory *memory, struct stack *stack, size_t first,
				    uint64_t time_ns, frames_checker *check, void *context,
				    bool *was_joined);
