/*
 * Turns the heap library's messages into samples and frees in the log. It follows the processes by
 * the kernel's records, to end their blocks with them, and to notice those that send nothing.
 */
#pragma once

#include "heap/channel.h"
#include "sampler/sampler.h"

struct heap_tracker;

/* `event` is the log's LOG_HEAP_EVENT. The sampler and the log must outlive the tracker. */
MUST_CHECK struct error *heap_tracker_create(struct sampler *sampler, struct log_writer *log,
					     uint32_t event, uint64_t start_ns,
					     struct heap_tracker **out);
void heap_tracker_destroy(struct heap_tracker *tracker);
DEFINE_AUTO(heap_tracker)

/* Both come in one order of time. A message, followed by its stack, is untrusted. */
MUST_CHECK struct error *heap_tracker_add_record(struct heap_tracker *tracker,
						 const struct perf_record *record);
MUST_CHECK struct error *heap_tracker_add_message(struct heap_tracker *tracker,
						  struct cursor bytes);

/*
 * Takes one of the blocks that an exec or exit has ended, for the caller to write: there may be
 * more than a block of the log holds.
 */
bool heap_tracker_next_release(struct heap_tracker *tracker, struct log_heap_change *out);

/*
 * Counts the programs that have run too long without a message, and brings the log's totals up to
 * date. Returns the bytes that were sampled and lost since the last call.
 */
struct log_event_count heap_tracker_account(struct heap_tracker *tracker, struct heap_losses losses,
					    uint64_t time_ns);

/* Prints an indented line for each reason why allocations are missing. stream may be NULL. */
void heap_tracker_warn(const struct heap_tracker *tracker, FILE *stream);
