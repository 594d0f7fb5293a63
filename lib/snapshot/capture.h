/*
 * The stack of a running program's thread. A blocked thread is not stopped if the two registers in
 * /proc/TID/syscall are enough to unwind it. The others are stopped with ptrace.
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
	const struct stack *stack; /* valid until the next capture */
};

struct capturer;

/* Stacks get more than `depth` frames, if they have them. The walker must outlive the capturer. */
MUST_CHECK struct error *capturer_create(struct walker *walker, size_t depth,
					 struct capturer **out);
void capturer_destroy(struct capturer *capturer);
DEFINE_AUTO(capturer)

/* After this, each process's mappings are read again. */
void capturer_begin_snapshot(struct capturer *capturer);
MUST_CHECK struct error *capturer_take(struct capturer *capturer, uint32_t pid, uint32_t tid,
				       struct capture *out);
