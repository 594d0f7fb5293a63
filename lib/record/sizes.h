/* How large the rings and the stack copies should be, for the rate at which samples will come. */
#pragma once

#include "record/events.h"

/* For each CPU: enough to ride out the delays of a busy machine. */
uint64_t wanted_ring_bytes(const struct sampled_events *events,
			   const struct record_options *options);

/* The sample_stack_user that suits the rings that were granted. */
uint32_t stack_copy_bytes(const struct sampled_events *events, const struct record_options *options,
			  uint64_t ring_bytes);
