/*
 * The thread that empties the rings into batches, in order of time. It also owns the descriptors:
 * it reads their counts, and opens those of new threads and CPUs. It never waits for unwinding, a
 * file or the sink.
 */
#pragma once

#include "record/batches.h"
#include "record/follow.h"
#include "sampler/stack_tops.h"

enum drain_request_kind {
	DRAIN_OBEY_ORDER,
	DRAIN_SAMPLE_CPU_WIDE, /* see follower_sample_cpu_wide */
};

/* What other threads write to the drain's pipe. ORDER_QUIT ends it. */
struct drain_request {
	enum drain_request_kind kind;
	enum order order;
	uint32_t event;
};

struct drain_options {
	const struct sampled_events *events;
	struct record_rings *rings;
	/* No other thread may use these two meanwhile. */
	struct descriptors *descriptors;
	struct follower *follower;
	enum descriptors_state state; /* which they are in */
	const struct stack_tops *tops;
	struct batches *batches;
	uint64_t interval_ns; /* a batch goes out at least this often, even an empty one */
	int request_fd;
};

/*
 * Runs until ORDER_QUIT; then disables the events and takes the last records. *withheld is the part
 * of the lost samples that the kernel gave up although the rings had room.
 */
MUST_CHECK struct error *drain_run(const struct drain_options *options, uint64_t *withheld);
