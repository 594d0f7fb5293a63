#include "unwind/join.h"

#include "base/clock.h"

enum {
	LEAST_OVERLAP = 3
};

#define TRUSTED_NS (25 * NS_PER_MS)

void stack_memory_release(struct stack_memory *memory)
{
	free(memory->recent.items);
	*memory = (struct stack_memory){ 0 };
}

static bool same_call(const struct frame *a, const struct frame *b)
{
	return a->sp == b->sp && a->offset == b->offset && a->object == b->object &&
	       a->flags == b->flags;
}

static bool same_frame(const struct frame *a, const struct frame *b)
{
	return same_call(a, b) && a->digest == b->digest && a->flags == LOG_FRAME_RETURN;
}

static uint64_t call_key(const struct frame *frame)
{
	return frame->sp * 0x9e3779b97f4a7c15 + frame->address;
}

static bool is_twin(const struct stack_memory *memory, const struct frame *frame)
{
	for (size_t i = 0; i < MIN(memory->twin_count, MOST_TWINS); i++)
		if (memory->twins[i] == call_key(frame))
			return true;
	return false;
}

static void add_twin(struct stack_memory *memory, const struct frame *frame)
{
	if (!is_twin(memory, frame))
		memory->twins[memory->twin_count++ % MOST_TWINS] = call_key(frame);
}

/* Two whole stacks that part and then overlap again show callers that no overlap tells apart. */
static void look_for_twins(struct stack_memory *memory, const struct frame *frames, size_t count)
{
	const struct frame *recent = memory->recent.items;
	size_t left = memory->recent.count;
	size_t overlap = 0;

	for (; left && count && same_call(&recent[left - 1], &frames[count - 1]); count--)
		left--;
	for (size_t old = left, new = count; old &&new &&overlap < LEAST_OVERLAP;) {
		const struct frame *a = &recent[old - 1];
		const struct frame *b = &frames[new - 1];

		overlap = same_frame(a, b) ? overlap + 1 : 0;
		old -= a->sp >= b->sp;
		new -= b->sp >= a->sp;
	}
	if (overlap == LEAST_OVERLAP) {
		add_twin(memory, &recent[left - 1]);
		add_twin(memory, &frames[count - 1]);
	}
}

/* How many of the recent frames lie at or below a stack address. */
static size_t count_within(const struct stack *recent, uint64_t sp)
{
	size_t count = 0;

	while (count < recent->count && recent->items[count].sp <= sp)
		count++;
	return count;
}

static bool overlap_proves(const struct stack_memory *memory, size_t inner,
			   const struct frame *frames, size_t count)
{
	if (count < LEAST_OVERLAP || inner < LEAST_OVERLAP)
		return false;
	for (size_t i = 1; i <= LEAST_OVERLAP; i++)
		if (!same_frame(&memory->recent.items[inner - i], &frames[count - i]))
			return false;
	for (size_t i = inner; memory->twin_count && i < memory->recent.count; i++)
		if (is_twin(memory, &memory->recent.items[i]))
			return false;
	return true;
}

static struct error *append_frames(struct stack *stack, const struct frame *frames, size_t count)
{
	TRY(ARRAY_RESERVE(stack, stack->count + count));
	memmove(stack->items + stack->count, frames, count * sizeof(*frames));
	stack->count += count;
	return NULL;
}

static struct error *remember(struct stack_memory *memory, const struct frame *frames, size_t count)
{
	memory->recent.count = 0;
	return append_frames(&memory->recent, frames, count);
}

struct error *stack_join(struct stack_memory *memory, struct stack *stack, size_t first,
			 uint64_t time_ns, frames_checker *check, void *context, bool *was_joined)
{
	const struct frame *frames = stack->items + first;
	size_t count = stack->count - first;

	*was_joined = false;
	if (stack->end == LOG_STACK_WHOLE) {
		look_for_twins(memory, frames, count);
		memory->seen_ns = time_ns;
		return remember(memory, frames, count);
	}
	if (!count || !memory->recent.count)
		return NULL;

	size_t inner = count_within(&memory->recent, frames[count - 1].sp);
	const struct frame *outer = memory->recent.items + inner;
	size_t outer_count = memory->recent.count - inner;

	/* Whatever else this sample is, it shows that the frames it covers are gone. */
	if (stack->end != LOG_STACK_CUT || stack->count + outer_count > LOG_DEEPEST_STACK ||
	    !overlap_proves(memory, inner, frames, count))
		return remember(memory, outer, outer_count);

	if (time_ns > memory->seen_ns + TRUSTED_NS) {
		if (!check || !check(context, outer - 1, outer_count + 1))
			return remember(memory, outer, 0);
		memory->seen_ns = time_ns;
	}
	TRY(append_frames(stack, outer, outer_count));
	stack->end = LOG_STACK_WHOLE;
	*was_joined = true;
	return remember(memory, stack->items + first, stack->count - first);
}
