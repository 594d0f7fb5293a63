/* From one sample's address, call chain, registers and stack copy to its frames. */
#pragma once

#include "sampler/call_chain.h"
#include "sampler/sampler_state.h"

struct stack_notes {
	bool was_joined;
	bool is_deferred; /* the user frames come in a later record, with this cookie */
	uint64_t cookie;
};

/* Replaces stack with a sample's: kernel frames on top of user frames. */
MUST_CHECK struct error *sample_stack(struct sampler *sampler, struct thread *thread,
				      const struct perf_record *record,
				      const struct sampler_event *event, struct stack *stack,
				      struct stack_notes *notes);

/* Adds a chain's user part to a stack that has its kernel frames, or else the sampled address. */
MUST_CHECK struct error *sample_stack_add_chain(struct sampler *sampler, struct process *process,
						const struct call_chain *chain,
						const struct perf_event_attr *attr,
						struct stack *stack);
