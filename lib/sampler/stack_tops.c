#include "sampler/stack_tops.h"

#include "base/clock.h"

#define PROMPT_WAIT_NS (5 * NS_PER_MS)
#define PROMPT_FOR_NS (2 * NS_PER_S)

enum {
	/* A root without unwind rules is recognized by the contents of its own frame. */
	ROOT_FRAME_BYTES = 256
};

void stack_tops_note(struct stack_tops *tops, uint32_t tid, const struct stack *stack,
		     const struct stack_copy *copy)
{
	struct stack_top *top = &tops->by_tid[tid % STACK_TOPS];
	const struct frame *root = &stack->items[stack->count - 1];
	uint64_t address;

	/* A coroutine whose stack lies within its thread's has a root below the thread's own. */
	if (stack->end == LOG_STACK_CUT && copy->start + copy->size == top->end) {
		top->distrusted_tid = tid;
		top->end = 0;
	}
	if (stack->end != LOG_STACK_WHOLE || top->distrusted_tid == tid ||
	    !stack_read(copy, root->slot, &address) ||
	    (top->end == root->sp + ROOT_FRAME_BYTES && top->address == address))
		return;
	top->slot = root->slot;
	top->address = address;
	top->end = root->sp + ROOT_FRAME_BYTES;
}

void stack_tops_ask_promptness(struct stack_tops *tops, uint64_t time_ns)
{
	atomic_store_explicit(&tops->prompt_until_ns, time_ns + PROMPT_FOR_NS,
			      memory_order_relaxed);
}

uint64_t stack_tops_longest_wait_ns(const struct stack_tops *tops, uint64_t now_ns,
				    uint64_t usual_ns)
{
	return now_ns < tops->prompt_until_ns ? MIN(usual_ns, PROMPT_WAIT_NS) : usual_ns;
}

size_t stack_tops_guess(const struct stack_tops *tops, uint32_t tid, uint64_t sp, size_t size_bytes)
{
	uint64_t needed_bytes = tops->by_tid[tid % STACK_TOPS].end - sp;

	return MIN(needed_bytes, size_bytes);
}

bool stack_tops_confirm(const struct stack_tops *tops, uint32_t tid, const struct stack_copy *copy)
{
	const struct stack_top *top = &tops->by_tid[tid % STACK_TOPS];
	uint64_t address;

	return stack_read(copy, top->slot, &address) && address == top->address;
}
