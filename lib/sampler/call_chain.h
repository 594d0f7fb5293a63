/*
 * The stacks that the kernel or the processor walked: PERF_SAMPLE_CALLCHAIN, and LBR call stacks.
 */
#pragma once

#include "sampler/walker.h"

/* Each part starts with the interrupted address, and goes on with return addresses. */
struct call_chain {
	struct cursor kernel;
	struct cursor user;
	size_t length;	  /* in addresses, of both */
	bool is_deferred; /* the user part comes in a later record, with this cookie */
	uint64_t cookie;
};

/* Splits a chain at its PERF_CONTEXT_ marks. */
struct call_chain call_chain_split(struct cursor entries);
/* The kernel stopped at sample_max_stack, and not at the chain's end. */
bool call_chain_is_full(const struct call_chain *chain, const struct perf_event_attr *attr);

/* Adds the user part's callers, trusting the frame pointers for as long as they lead to code. */
MUST_CHECK struct error *call_chain_add_callers(struct walker *walker, struct process *process,
						const struct call_chain *chain, bool is_full,
						struct stack *stack);

/*
 * Goes on with the user part where the walk of a stack copy ended early: in a frame larger than
 * the copy, or on another stack. A caller is taken only if its callee is known to have set the
 * frame pointer. `frame_pointer` is the sample's own, at which the kernel began.
 */
MUST_CHECK struct error *call_chain_continue(struct walker *walker, struct process *process,
					     const struct call_chain *chain, bool is_full,
					     uint64_t frame_pointer, const struct stack_copy *copy,
					     struct stack *stack);

/* Adds the callers in branch records that were taken with PERF_SAMPLE_BRANCH_CALL_STACK. */
MUST_CHECK struct error *call_chain_add_branches(struct walker *walker, struct process *process,
						 struct cursor branches, struct stack *stack);
