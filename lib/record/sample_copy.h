/* Copies a sample out of a ring, without the unused part of its room for the stack. */
#pragma once

#include "perf/ring.h"
#include "sampler/stack_tops.h"

/*
 * The sample is at the ring's tail and has `size` bytes; out has room for 8 more. Returns the size
 * of the copy, which decodes like the original.
 */
size_t sample_copy(const struct ring *ring, size_t size, const struct perf_event_attr *attr,
		   const struct stack_tops *tops, uint8_t *out);
