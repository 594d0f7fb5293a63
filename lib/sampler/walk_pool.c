#include "sampler/walk_pool.h"

#include <stdatomic.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/thread.h"
#include "sampler/early_walk.h"
#include "sampler/skid.h"

/* With a backlog, the next round comes sooner than a thread could sleep and wake. */
#define LINGER_NS (100 * NS_PER_US)

enum {
	/* Threads claim this many walks at a time, so that they seldom meet at the counter. */
	CLAIMED_WALKS = 8,
	CACHE_LINE_BYTES = 64,
};

struct pool_thread {
	struct walk_pool *pool;
	struct early_walker *walker;
	pthread_t thread;
};

struct copied_mappings {
	const struct process *key;
	struct mapping *items;
	size_t count;
};

struct walk_pool {
	const struct arch *arch;
	struct walker *walker;
	struct shared_sites *sites; /* NULL until the first round */
	uint64_t freed_objects;	    /* when the sites were last cleared */
	struct early_walker *own_walker;
	struct pool_thread threads[WALK_POOL_MOST_THREADS];
	unsigned thread_count;
	uint64_t early_count;

	/* The round. `walks` keeps those of earlier rounds too, for the memory of their stacks. */
	ARRAY(struct early_walk) walks;
	size_t offered;
	size_t next_taken;
	TABLE(struct copied_mappings) copies;
	struct arena copied;

	pthread_mutex_t lock;
	pthread_cond_t has_seats, is_idle;
	atomic_uint free_seats; /* how many more threads may join the round */
	unsigned busy_threads;
	bool is_closing;
	atomic_size_t next_claimed;
};

struct error *walk_pool_create(const struct arch *arch, struct walker *walker,
			       struct walk_pool **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct walk_pool){ arch, walker, .lock = PTHREAD_MUTEX_INITIALIZER,
				    .has_seats = PTHREAD_COND_INITIALIZER,
				    .is_idle = PTHREAD_COND_INITIALIZER };
	return NULL;
}

void walk_pool_destroy(struct walk_pool *pool)
{
	if (!pool)
		return;
	walk_pool_finish(pool);
	pthread_mutex_lock(&pool->lock);
	pool->is_closing = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_seats);
	for (unsigned i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i].thread, NULL);
	for (unsigned i = 0; i < WALK_POOL_MOST_THREADS; i++)
		early_walker_destroy(pool->threads[i].walker);
	early_walker_destroy(pool->own_walker);
	shared_sites_destroy(pool->sites);
	ARRAY_EACH(walk, &pool->walks)
		free(walk->stack.items);
	free(pool->walks.items);
	TABLE_RELEASE(&pool->copies);
	free(pool);
}

/* False if all walks are claimed. */
static bool run_some(struct walk_pool *pool, struct early_walker *walker, struct early_walk *walks,
		     size_t count)
{
	size_t first = atomic_fetch_add(&pool->next_claimed, CLAIMED_WALKS);

	for (size_t i = first; i < MIN(first + CLAIMED_WALKS, count); i++)
		early_walker_run(walker, &walks[i]);
	return first < count;
}

static void linger(const struct walk_pool *pool)
{
	for (uint64_t end_ns = clock_now_ns() + LINGER_NS;
	     !pool->free_seats && clock_now_ns() < end_ns;)
		;
}

static void *run_thread(void *argument)
{
	struct pool_thread *thread = argument;
	struct walk_pool *pool = thread->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->is_closing) {
		if (!pool->free_seats) {
			pthread_cond_wait(&pool->has_seats, &pool->lock);
			continue;
		}

		struct early_walk *walks = pool->walks.items;
		size_t count = pool->offered;

		pool->free_seats--;
		pool->busy_threads++;
		pthread_mutex_unlock(&pool->lock);
		while (run_some(pool, thread->walker, walks, count))
			;
		pthread_mutex_lock(&pool->lock);
		if (!--pool->busy_threads)
			pthread_cond_signal(&pool->is_idle);
		pthread_mutex_unlock(&pool->lock);
		linger(pool);
		pthread_mutex_lock(&pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* A 32-bit process has another architecture. A runtime reads its process's memory as it walks. */
static bool suits(const struct walk_pool *pool, const struct process *process)
{
	return process->mappings.count && process->word_bytes != 4 &&
	       !runtimes_need_copy(walker_runtimes(pool->walker), process);
}

/* The sampler goes on changing a process's mappings while the threads work. */
static struct error *copy_mappings(struct walk_pool *pool, const struct process *process,
				   struct copied_mappings **out)
{
	size_t size_bytes = process->mappings.count * sizeof(struct mapping);

	TRY(TABLE_INTERN(&pool->copies, process, out, NULL));
	if ((*out)->items)
		return NULL;
	TRY_ALLOC((*out)->items = arena_alloc(&pool->copied, size_bytes));
	memcpy((*out)->items, process->mappings.items, size_bytes);
	(*out)->count = process->mappings.count;
	return NULL;
}

struct error *walk_pool_offer(struct walk_pool *pool, const uint8_t *record, size_t size_bytes,
			      const struct perf_event_attr *attr)
{
	struct copied_mappings *copied;
	struct perf_event_header header;
	struct perf_record lead;

	if (!pool->arch || !(attr->sample_type & PERF_SAMPLE_STACK_USER) ||
	    skid_is_possible(pool->arch, attr) ||
	    !perf_record_peek(record, size_bytes, attr, &lead))
		return NULL;
	memcpy(&header, record, sizeof(header));

	struct thread *thread = space_find_thread(walker_space(pool->walker), lead.tid);

	if (header.type != PERF_RECORD_SAMPLE || !thread || !suits(pool, thread->process))
		return NULL;
	TRY(copy_mappings(pool, thread->process, &copied));
	if (pool->offered == pool->walks.count)
		TRY(ARRAY_RESIZE(&pool->walks, pool->offered + 1));

	struct early_walk *walk = &pool->walks.items[pool->offered++];

	*walk = (struct early_walk){ record,	    size_bytes,	   attr,
				     copied->items, copied->count, .stack = walk->stack };
	return NULL;
}

/* A thread inherits the priority of the sampler's. */
static struct error *add_thread(struct walk_pool *pool)
{
	struct pool_thread *thread = &pool->threads[pool->thread_count];

	thread->pool = pool;
	if (!thread->walker)
		TRY(early_walker_create(pool->arch, pool->sites, &thread->walker));
	TRY(thread_start(&thread->thread, "pmcprof-walk", run_thread, thread));
	pool->thread_count++;
	return NULL;
}

static void forget_sites(struct walk_pool *pool)
{
	shared_sites_clear(pool->sites);
	early_walker_forget(pool->own_walker);
	for (unsigned i = 0; i < pool->thread_count; i++)
		early_walker_forget(pool->threads[i].walker);
}

struct error *walk_pool_start(struct walk_pool *pool, unsigned threads)
{
	uint64_t freed_objects = objects_freed_count(walker_objects(pool->walker));

	if (!pool->offered)
		return NULL;
	if (!pool->sites) {
		TRY(shared_sites_create(&pool->sites));
		TRY(early_walker_create(pool->arch, pool->sites, &pool->own_walker));
	}
	if (freed_objects != pool->freed_objects || shared_sites_are_full(pool->sites))
		forget_sites(pool);
	pool->freed_objects = freed_objects;
	threads = MIN(threads, WALK_POOL_MOST_THREADS);
	/* The sampler does whatever a missing thread would have done. */
	while (pool->thread_count < threads && error_absent(add_thread(pool)))
		;
	pthread_mutex_lock(&pool->lock);
	pool->next_claimed = 0;
	pool->free_seats = threads;
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < threads; i++)
		pthread_cond_signal(&pool->has_seats);
	return NULL;
}

void walk_pool_finish(struct walk_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->free_seats = 0;
	pool->next_claimed = pool->offered;
	while (pool->busy_threads)
		pthread_cond_wait(&pool->is_idle, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	pool->offered = pool->next_taken = 0;
	TABLE_CLEAR(&pool->copies);
	arena_release(&pool->copied);
}

/* The walk of the record that holds these bytes, or NULL. Those before it were not needed. */
static struct early_walk *find_walk(struct walk_pool *pool, const uint8_t *bytes)
{
	for (size_t i = pool->next_taken; i < pool->offered; i++) {
		struct early_walk *walk = &pool->walks.items[i];

		if ((uintptr_t)bytes < (uintptr_t)walk->record)
			break;
		if ((uintptr_t)bytes - (uintptr_t)walk->record < walk->size_bytes) {
			pool->next_taken = i + 1;
			return walk;
		}
	}
	return NULL;
}

static bool still_applies(const struct walk_pool *pool, const struct early_walk *walk,
			  const struct process *process)
{
	return walk->mapping_count == process->mappings.count &&
	       memcmp(walk->mappings, process->mappings.items,
		      walk->mapping_count * sizeof(struct mapping)) == 0 &&
	       suits(pool, process);
}

/* Never waits: it does later walks meanwhile, and gives EARLY_UNFINISHED when none is left. */
static enum early_outcome outcome_of(struct walk_pool *pool, const struct early_walk *walk)
{
	enum early_outcome outcome;

	while (!(outcome = atomic_load_explicit(&walk->outcome, memory_order_acquire)) &&
	       run_some(pool, pool->own_walker, pool->walks.items, pool->offered))
		;
	return outcome;
}

/* Another CPU has written them, and they take longer to arrive than to use. */
static void prefetch_next(const struct walk_pool *pool)
{
	const struct early_walk *next = &pool->walks.items[pool->next_taken];

	if (pool->next_taken + 1 >= pool->offered)
		return;
	__builtin_prefetch(&next[1].outcome);
	if (atomic_load_explicit(&next->outcome, memory_order_acquire) != EARLY_WALKED)
		return;
	for (size_t at = 0; at < next->stack.count * sizeof(struct frame); at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)next->stack.items + at);
}

static struct error *append_walk(struct stack *stack, const struct stack *walked)
{
	TRY(ARRAY_RESERVE(stack, stack->count + walked->count));
	memcpy(stack->items + stack->count, walked->items, walked->count * sizeof(struct frame));
	stack->count += walked->count;
	stack->end = walked->end;
	stack->frame_pointer = walked->frame_pointer;
	stack->missing_slot = walked->missing_slot;
	return NULL;
}

static struct error *share_site(struct walk_pool *pool, struct process *process, uint64_t address,
				bool is_return, bool *is_new)
{
	struct code_source *code = walker_code(pool->walker, process);
	const struct code_site *site = code->locate(code, address, is_return);

	TRY(TAKE(code->error));
	return shared_sites_add(pool->sites, site, is_return, is_new);
}

struct error *walk_pool_walk(struct walk_pool *pool, struct process *process,
			     const struct registers *registers, const struct stack_copy *copy,
			     struct stack *stack)
{
	const struct early_walk *walk = find_walk(pool, copy->bytes);
	enum early_outcome outcome =
		walk && still_applies(pool, walk, process) ? outcome_of(pool, walk) : EARLY_GAVE_UP;
	size_t first = stack->count;
	bool is_new;

	if (outcome == EARLY_WALKED && first + walk->stack.count < LOG_DEEPEST_STACK) {
		TRY(append_walk(stack, &walk->stack));
		prefetch_next(pool);
		pool->early_count++;
		return NULL;
	}
	TRY(walker_walk(pool->walker, process, registers, copy, stack));
	if (outcome != EARLY_LACKED_SITE)
		return NULL;
	TRY(share_site(pool, process, walk->lacked_address, walk->lacked_is_return, &is_new));
	/* A new call site tells of a new path, whose other calls may be missing too. */
	if (!is_new || !walk->lacked_is_return)
		return NULL;
	for (size_t i = first; i < stack->count; i++)
		TRY(share_site(pool, process, stack->items[i].address,
			       stack->items[i].flags & LOG_FRAME_RETURN, &is_new));
	return NULL;
}

uint64_t walk_pool_early_count(const struct walk_pool *pool)
{
	return pool->early_count;
}
