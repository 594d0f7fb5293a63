/* Makes snapshots from the accumulator, on the model's thread. */
#pragma once

#include "profile/stack_filter.h"
#include "tui/accumulator.h"
#include "tui/snapshot.h"

struct snapshot_builder {
	const struct accumulator *accumulator;
	const struct top_options *options;
	struct stack_filter *stacks;	  /* or NULL */
	struct labels *labels[GROUPINGS]; /* made on first use; a label keeps its id */
	size_t rows_with_callers;
	bool has_found_function; /* that --function names */
};

MUST_CHECK struct error *snapshot_builder_init(struct snapshot_builder *builder,
					       const struct accumulator *accumulator,
					       const struct top_options *options);
void snapshot_builder_release(struct snapshot_builder *builder);

/* The catalog must have an event. now_ns is the position in the log. */
MUST_CHECK struct error *snapshot_build(struct snapshot_builder *builder,
					const struct view_state *state, uint64_t now_ns,
					struct top_snapshot **out);

/* Prints a line for each pattern, and for an --event, that has matched nothing so far. */
MUST_CHECK struct error *snapshot_builder_warn(struct snapshot_builder *builder, FILE *messages);
