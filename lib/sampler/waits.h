/*
 * Time off the CPU. A sample of context-switches gives the stack at which a thread leaves the CPU.
 * The PERF_RECORD_SWITCH after it says whether it blocked or was preempted, and the next one ends
 * the wait. Private to this folder.
 *
 * A wait is written as a sample whose time is its start and whose period is its length, in whole
 * microseconds. The pieces of a long wait abut exactly, and those of different waits never do.
 */
#pragma once

#include "sampler/sampler_state.h"

MUST_CHECK struct error *waits_add_sample(struct sampler *sampler, struct thread *thread,
					  const struct perf_record *record, uint32_t event);
MUST_CHECK struct error *waits_add_switch(struct sampler *sampler, struct thread *thread,
					  const struct perf_record *record, uint32_t event);
/* Writes every wait in progress as far as time_ns. Each goes on from there. */
MUST_CHECK struct error *waits_write_all(struct sampler *sampler, uint64_t time_ns);
