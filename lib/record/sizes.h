/* How large the rings and the stack copies should be, for the rate at which samples will come. */
#pragma once

#include "record/events.h"
#include "record/rings.h"

struct ring_plan plan_rings(const struct sampled_events *events,
			    const struct record_options *options);

/* The sample_stack_user that suits the rings that were granted. */
uint32_t stack_copy_bytes(const struct sampled_events *events, const struct record_options *options,
			  uint64_t ring_bytes);
