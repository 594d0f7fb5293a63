/*
 * Empties the rings into batches, in order of time. It only copies, and waits for nothing but the
 * rings, so they are drained however long unwinding, a first look at a file or the sink takes.
 */
#pragma once

#include "record/attachment.h"
#include "record/batches.h"
#include "sampler/stack_tops.h"

struct drain_options {
	struct rings *rings;
	struct attachment *attachment; /* no other thread may use it meanwhile */
	const struct record_plan *plan;
	const struct stack_tops *tops;
	struct batches *batches;
	uint64_t interval_ns; /* a batch goes out at least this often, even an empty one */
	int stop_fd;
};

/*
 * Runs until stop_fd is readable; then ends the sampling and takes the last records. *withheld is
 * the part of the lost samples that the kernel gave up although the rings had room.
 */
MUST_CHECK struct error *drain_run(const struct drain_options *options, uint64_t *withheld);
