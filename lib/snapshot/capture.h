/*
 * The stack of a running program's thread. One that is waiting is read as it lies, if its stack
 * pointer and program counter are enough to unwind it. Only the others are stopped.
 */
#pragma once

#include "sampler/walker.h"
#include "space/task.h"

enum capture_outcome {
	CAPTURED,
	CAPTURE_GONE,
	CAPTURE_TRACED,	 /* it is running, and another tracer has it */
	CAPTURE_TIMEOUT, /* it would not stop */
};

struct capture {
	enum capture_outcome outcome;
	struct task_status status;
	const struct stack *stack; /* valid until the next capture; its objects last longer */
};

struct capturer;

/* Stacks get at least `depth` frames, if they have them. */
MUST_CHECK struct error *capturer_create(size_t depth, struct capturer **out);
void capturer_destroy(struct capturer *capturer);
DEFINE_AUTO(capturer)

/* Begins a snapshot: each process's mappings are read again. */
void capturer_next_round(struct capturer *capturer);
MUST_CHECK struct error *capturer_take(struct capturer *capturer, uint32_t pid, uint32_t tid,
				       struct capture *out);
