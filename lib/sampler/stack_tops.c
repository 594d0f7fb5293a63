#include "sampler/stack_tops.h"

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
