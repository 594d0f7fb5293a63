/*
 * Completes the stacks of a running thread that go on beyond their copy.
 *
 * Frames that look alike prove nothing: one recursion under two callers leaves the same bytes in
 * the copy. So when a thread stays deep, a watchpoint is set on the place of one return address,
 * and then the stack above it is read from outside. Every call writes its return address. If a
 * later sample has a frame whose return address is in that place, and the place has not been
 * written, then that call was in progress all along, and so were its callers as they were read.
 *
 * The kernel also ends a copy at a page that was never touched, as in a large, unused buffer. One
 * read from outside makes such a page present, and later copies are whole.
 */
#pragma once

#include "base/buffer.h"
#include "sampler/walker.h"
#include "sampler/watchpoint.h"

/* Shared by all threads. All zeroes to begin with. */
struct join_budget {
	bool is_checked;
	size_t watchpoints_left;
};

/* For one thread. All zeroes to begin with. */
struct stack_join {
	uint64_t stack_top; /* of the thread's own stack; 0 if not looked up, 1 if unknown */
	uint64_t touched_page;

	uint64_t slot;	    /* the place that is watched, or that may be next */
	unsigned sightings; /* samples in a row with a return address there */
	unsigned misses;    /* samples in a row without, while it is watched */
	unsigned failures;  /* watchpoints in a row that completed no stack */
	uint64_t retry_ns;

	/* While there is a watchpoint: */
	struct join_budget *budget; /* NULL if there is none */
	struct watchpoint watchpoint;
	uint64_t read_ns; /* when `bytes` had been read */
	uint64_t used_ns;
	struct buffer bytes;  /* the stack from just below slot up, until it has been walked */
	struct stack callers; /* the result of that walk, from the return address at slot on */
};

/* Leaves it all zeroes. */
void stack_join_release(struct stack_join *join);
/* Gives back a watchpoint that has not been of use lately. */
void stack_join_expire(struct stack_join *join, uint64_t time_ns);

struct join_input {
	struct walker *walker;
	struct thread *thread;
	const struct registers *registers;
	const struct stack_copy *copy;
	size_t wanted_bytes; /* sample_stack_user */
	uint64_t time_ns;
	struct join_budget *budget;
};

/* stack was walked from the input's registers and copy, and is cut. */
MUST_CHECK struct error *stack_join(struct stack_join *join, const struct join_input *input,
				    struct stack *stack, bool *was_joined);
