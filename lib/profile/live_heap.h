/*
 * The sampled allocations that are not freed, which are the samples of heap-live. Each has the
 * time, the thread and the stack of its allocation.
 */
#pragma once

#include "profile/filter.h"

/* In place of a time: all that was never freed, also by the processes that have exited. */
#define LIVE_HEAP_AT_END UINT64_MAX

struct live_block {
	struct live_block_key {
		WITHOUT_PADDING(uint64_t recording; uint64_t block;)
	} key;
	struct log_sample sample;
	uint64_t size_bytes;
	uint64_t end_ns; /* UINT64_MAX while it lives */
	bool is_freed;
};

/* All zeroes is an empty one. */
struct live_heap {
	TABLE(struct live_block) blocks;
	ARRAY(struct live_block_key) freed; /* in the last block of the log */
};

/* Leaves it empty. */
void live_heap_release(struct live_heap *heap);

/*
 * Call it after catalog_add_block and before filter_apply. It follows the allocations that pass the
 * filter up to the end of its window, and fills input->heap_ends. If the catalog counts objects, it
 * adds their samples to the input.
 */
MUST_CHECK struct error *live_heap_add_block(struct live_heap *heap, const struct catalog *catalog,
					     const struct filter *filter,
					     struct catalog_input *input,
					     const struct log_block *block);

/* Adds those of a recording that were live just before a time within its last block, or later. */
MUST_CHECK struct error *live_heap_list(const struct live_heap *heap, const struct catalog *catalog,
					uint32_t recording, uint64_t time_ns,
					struct sample_list *out);
