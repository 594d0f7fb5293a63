/*
 * Deferred call chains (attr.defer_callchain). A sample has only its kernel frames and a cookie.
 * The user frames follow when the thread returns to user space, in one record for all the samples
 * since it entered the kernel. Private to this folder.
 */
#pragma once

#include "sampler/sampler_state.h"

/* Keeps a copy of a sample, its stack and its branches until the record with that cookie comes. */
MUST_CHECK struct error *deferred_hold(struct sampler *sampler, struct thread *thread,
				       const struct walked_sample *sample, uint64_t cookie);
/* Takes a PERF_RECORD_CALLCHAIN_DEFERRED, and writes the samples that awaited it. */
MUST_CHECK struct error *deferred_complete(struct sampler *sampler, struct thread *thread,
					   const struct perf_record *record);
/* Writes the samples that a thread holds with their stacks cut, as their record will not come. */
MUST_CHECK struct error *deferred_give_up(struct sampler *sampler, struct thread *thread);
