/* What branch records say about the code: how often each jump and each instruction was seen. */
#pragma once

#include "profile/attribute_sums.h"

struct branch_edge {
	struct branch_edge_key {
		WITHOUT_PADDING(struct log_frame from; struct log_frame to;)
	} key;
	uint64_t taken;
	uint64_t mispredicted;
};

struct branch_edges {
	TABLE_MEMBERS(struct branch_edge); /* the most taken first; not for lookups */
	uint64_t taken;
	uint64_t mispredicted;
	bool knows_predictions;
};

MUST_CHECK struct error *branch_edges_sum(const struct catalog *catalog,
					  const struct attribute_sums *sums,
					  struct branch_edges *out);
void branch_edges_release(struct branch_edges *edges);

/* Code that ran straight through, from one branch's target to the next taken branch. */
struct branch_run {
	uint64_t start;
	uint64_t end; /* the offset of that next branch */
	uint64_t count;
	uint64_t source;     /* the offset of the branch that led here, if is_from_inside */
	bool is_from_inside; /* of the same function */
	bool ends_in_call;
};

struct run_total {
	uint64_t offset;
	uint64_t count; /* of the runs up to here */
};

/* The runs of one object. A run that would leave its function is damage, and is left out. */
struct branch_runs {
	ARRAY_MEMBERS(struct branch_run); /* by start */
	ARRAY(struct run_total) started, ended;
};

MUST_CHECK struct error *branch_runs_sum(const struct catalog *catalog,
					 const struct attribute_sums *sums, uint32_t object,
					 struct branch_runs *out);
/* For runs from another source: add them all, and then finish once. */
MUST_CHECK struct error *branch_runs_add(struct branch_runs *runs, struct branch_run run);
MUST_CHECK struct error *branch_runs_finish(struct branch_runs *runs);
void branch_runs_release(struct branch_runs *runs);

/* How many runs went through the instruction at an offset. */
uint64_t branch_runs_through(const struct branch_runs *runs, uint64_t offset);

/*
 * The mean number of times that a loop's body runs, for a branch from `latch` back to `head`.
 * 0 if that branch closes no loop, and INFINITY if no record shows the loop begin or end.
 */
MUST_CHECK struct error *branch_runs_trips(const struct branch_runs *runs, uint64_t head,
					   uint64_t latch, double *out);
