#include "sampler/join.h"

#include "base/clock.h"
#include "space/task.h"

#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define UNUSED_NS NS_PER_S

enum {
	MOST_WATCHPOINTS = 32,
	MOST_DOUBLINGS = 7,
	LEAST_SIGHTINGS = 3,
	MOST_MISSES = 8,

	LARGEST_STACK_BYTES = 8 << 20,
	SAVED_REGISTER_BYTES = 256, /* a function saves registers just below its return address */
	ROOT_FRAME_BYTES = 256,
	/* Thread-local variables lie between a thread's first frame and the top of its stack. */
	FARTHEST_ROOT_BYTES = 16 << 10,
};

static void stop_watching(struct stack_join *join, uint64_t time_ns)
{
	if (!join->budget)
		return;
	watchpoint_clear(&join->watchpoint);
	TAKE(join->budget)->watchpoints_left++;
	join->failures = join->callers.count ? 0 : MIN(join->failures + 1, MOST_DOUBLINGS);
	join->retry_ns = join->failures ? time_ns + (FIRST_RETRY_NS << join->failures) : 0;
	join->callers.count = join->sightings = join->misses = 0;
	buffer_release(&join->bytes);
	join->bytes = (struct buffer){ 0 };
}

void stack_join_release(struct stack_join *join)
{
	stop_watching(join, 0);
	free(join->callers.items);
	*join = (struct stack_join){ 0 };
}

void stack_join_expire(struct stack_join *join, uint64_t time_ns)
{
	if (time_ns > join->used_ns + UNUSED_NS)
		stop_watching(join, time_ns);
}

/*
 * False for the stack of a coroutine. Another thread may resume that, and its writes would go
 * unseen.
 */
static bool is_on_own_stack(struct stack_join *join, const struct thread *thread, uint64_t address)
{
	if (!join->stack_top)
		join->stack_top = task_stack_top(thread->process->pid, thread->tid) ?: 1;
	return join->stack_top - address < LARGEST_STACK_BYTES;
}

static void touch_absent_pages(struct stack_join *join, const struct join_input *input,
			       const struct stack *stack)
{
	const struct stack_copy *copy = input->copy;
	uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t end = copy->start + copy->size;
	uint64_t until = stack->missing_slot;

	if ((copy->size && end % page_bytes) || copy->size >= input->wanted_bytes ||
	    end / page_bytes == join->touched_page)
		return;
	join->touched_page = end / page_bytes;
	if (is_on_own_stack(join, input->thread, end))
		until = MAX(until, join->stack_top);
	task_touch_pages(input->thread->tid, end, MIN(until, copy->start + input->wanted_bytes));
}

/* How many frames are callees of the return address at `slot`; 0 if the stack has none there. */
static size_t count_callees(const struct stack *stack, uint64_t slot)
{
	if (stack->missing_slot == slot)
		return stack->count;
	/* Managed functions that are inlined into one another share a slot, and are all callers. */
	for (size_t i = stack->count; i-- > 0;)
		if (stack->items[i].slot == slot && (!i || stack->items[i - 1].slot != slot))
			return stack->items[i].flags == LOG_FRAME_RETURN ? i : 0;
	return 0;
}

/* Outer calls last longer, but the place must stay within the copy if the stack grows a little. */
static uint64_t choose_slot(const struct stack *stack, const struct stack_copy *copy)
{
	for (size_t i = 0; i < stack->count; i++)
		if (stack->items[i].slot >= copy->start + copy->size / 4 * 3 &&
		    stack->items[i].flags == LOG_FRAME_RETURN)
			return stack->items[i].slot;
	return stack->missing_slot;
}

static uint64_t first_read_address(const struct stack_join *join)
{
	return join->slot - SAVED_REGISTER_BYTES;
}

static struct error *start_watching(struct stack_join *join, const struct join_input *input)
{
	struct join_budget *budget = input->budget;
	uint32_t tid = input->thread->tid;

	if (!budget->is_checked)
		*budget = (struct join_budget){ true, watchpoints_work() ? MOST_WATCHPOINTS : 0 };
	if (!is_on_own_stack(join, input->thread, join->slot) || !budget->watchpoints_left ||
	    !watchpoint_set(&join->watchpoint, tid, join->slot)) {
		join->retry_ns = input->time_ns + UNUSED_NS;
		return NULL;
	}
	join->budget = budget;
	budget->watchpoints_left--;

	size_t size = join->stack_top + ROOT_FRAME_BYTES - first_read_address(join);

	TRY_ALLOC(buffer_room(&join->bytes, size));
	task_copy_memory(tid, first_read_address(join), size, &join->bytes);
	join->read_ns = join->used_ns = clock_perf_ns();
	return NULL;
}

static struct error *consider_watching(struct stack_join *join, const struct join_input *input,
				       const struct stack *stack)
{
	if (!join->sightings || !count_callees(stack, join->slot)) {
		join->slot = choose_slot(stack, input->copy);
		join->sightings = 0;
	}
	if (!join->slot || ++join->sightings < LEAST_SIGHTINGS || input->time_ns < join->retry_ns)
		return NULL;
	return start_watching(join, input);
}

/* Walks a sample's copy with the bytes that were read laid on top. No callers if that fails. */
static struct error *find_callers(struct stack_join *join, const struct join_input *input)
{
	const struct stack_copy *copy = input->copy;
	uint64_t read_start = first_read_address(join);
	uint64_t start = MIN(copy->start, read_start);
	size_t size = read_start + join->bytes.size - start;
	size_t own_offset = copy->start - start;
	struct stack *callers = &join->callers;
	AUTO_FREE uint8_t *bytes = NULL;

	if (size > 2 * LARGEST_STACK_BYTES || own_offset + copy->size > size)
		return NULL;
	TRY_ALLOC(bytes = calloc(1, size));
	memcpy(bytes + (read_start - start), join->bytes.bytes, join->bytes.size);
	if (copy->size)
		memcpy(bytes + own_offset, copy->bytes, copy->size);
	TRY(walker_walk(input->walker, input->thread->process, input->registers,
			&(struct stack_copy){ copy->start, bytes + own_offset, size - own_offset },
			callers));

	size_t callees = count_callees(callers, join->slot);
	uint64_t root = callers->items[callers->count - 1].sp;

	if (callers->end != LOG_STACK_WHOLE || !callees ||
	    join->stack_top + ROOT_FRAME_BYTES - root > FARTHEST_ROOT_BYTES)
		callees = callers->count;
	callers->count -= callees;
	memmove(callers->items, callers->items + callees, callers->count * sizeof(*callers->items));
	buffer_release(&join->bytes);
	join->bytes = (struct buffer){ 0 };
	return NULL;
}

static bool is_proved(const struct stack *stack)
{
	ARRAY_EACH(frame, stack)
		if (frame->flags & LOG_FRAME_GUESS)
			return false;
	return true;
}

struct error *stack_join(struct stack_join *join, const struct join_input *input,
			 struct stack *stack, bool *was_joined)
{
	*was_joined = false;
	touch_absent_pages(join, input, stack);
	/* A watchpoint covers eight aligned bytes. */
	if (input->copy->is_32_bit || !is_proved(stack) || stack->count >= LOG_DEEPEST_STACK)
		return NULL;
	if (!join->budget)
		return consider_watching(join, input, stack);
	if (input->time_ns < join->read_ns)
		return NULL;

	size_t callees = count_callees(stack, join->slot);

	if (!callees && ++join->misses < MOST_MISSES)
		return NULL;

	bool is_valid = callees && watchpoint_was_unwritten(&join->watchpoint, input->time_ns);

	if (is_valid && join->bytes.size)
		TRY(find_callers(join, input));
	if (!is_valid || !join->callers.count) {
		stop_watching(join, input->time_ns);
		return NULL;
	}
	join->misses = 0;
	join->used_ns = input->time_ns;
	if (callees + join->callers.count > LOG_DEEPEST_STACK)
		return NULL;
	TRY(ARRAY_RESIZE(stack, callees + join->callers.count));
	memcpy(stack->items + callees, join->callers.items,
	       join->callers.count * sizeof(*stack->items));
	stack->end = LOG_STACK_WHOLE;
	*was_joined = true;
	return NULL;
}
