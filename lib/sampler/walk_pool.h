/*
 * Threads that walk stack copies ahead of the sampler. The sampler still takes every record in
 * order, and uses such a walk only if it is what its own would be, so the log is the same.
 *
 * All of these are for the sampler's thread.
 */
#pragma once

#include "sampler/walker.h"

enum {
	/* Beyond this, the part of the work that only the sampler can do is the limit. */
	WALK_POOL_MOST_THREADS = 7
};

struct walk_pool;

/* Starts no thread yet. */
MUST_CHECK struct error *walk_pool_create(const struct arch *arch, struct walker *walker,
					  struct walk_pool **out);
void walk_pool_destroy(struct walk_pool *pool);

/*
 * A round: offer records in the order in which the sampler will get them, start, give them to the
 * sampler, and finish. Their bytes must last until then. Records without a stack copy are ignored.
 */
MUST_CHECK struct error *walk_pool_offer(struct walk_pool *pool, const uint8_t *record,
					 size_t size_bytes, const struct perf_event_attr *attr);
MUST_CHECK struct error *walk_pool_start(struct walk_pool *pool, unsigned threads);
/* It may come early, and must come before walker_sweep. Harmless outside a round. */
void walk_pool_finish(struct walk_pool *pool);

/* Gives what walker_walk gives, for the copy in any record. */
MUST_CHECK struct error *walk_pool_walk(struct walk_pool *pool, struct process *process,
					const struct registers *registers,
					const struct stack_copy *copy, struct stack *stack);

/* How many of those were walked ahead. */
uint64_t walk_pool_early_count(const struct walk_pool *pool);
