#include "runtime/python/merge.h"

#include "object/site.h"

#define GAP_NAME "[native frames missing]"
#define UNREAD_NAME "[Python frames missing]"

struct python_merging {
	struct python_interpreter *interpreter;
	struct python_codes *codes;
	struct cursor words; /* those that have not been placed */
	const struct stack *native;
	struct stack *out;
};

static bool is_anchor(uint64_t word)
{
	return (word & PYTHON_ANCHOR) == PYTHON_ANCHOR;
}

/* The address of the first anchor, or 0. */
static uint64_t next_anchor(struct cursor words)
{
	while (words.left) {
		uint64_t word = cursor_host_u64(&words);

		if (is_anchor(word))
			return word >> PYTHON_POSITION_BITS << PYTHON_ANCHOR_SHIFT;
	}
	return 0;
}

static size_t count_anchors(struct cursor words)
{
	size_t count = 0;

	while (words.left)
		count += is_anchor(cursor_host_u64(&words));
	return count;
}

/* Adds the frames up to the next anchor, as those that `native` runs. */
static struct error *add_group(struct python_merging *merging, struct frame native)
{
	while (merging->words.left) {
		uint64_t word = cursor_host_u64(&merging->words);
		struct managed_place place;

		if (is_anchor(word))
			break;
		TRY(python_codes_find(merging->codes, word, &place));
		if (!place.function.file)
			continue;
		TRY(ARRAY_PUSH(merging->out, managed_frame(place, &native)));
		native.flags |= LOG_FRAME_RETURN;
	}
	return NULL;
}

/* 0 unless the stack pointers of the frame and of its caller are both known. */
static uint64_t frame_bytes(const struct stack *stack, const struct frame *frame)
{
	return frame + 1 < stack->items + stack->count && frame->sp && frame[1].sp > frame->sp
		       ? frame[1].sp - frame->sp
		       : 0;
}

/* From 3.11, each call of the interpreter has a struct in its native frame. */
static struct error *merge_by_anchors(struct python_merging *merging)
{
	uint64_t anchor = next_anchor(merging->words);

	ARRAY_EACH(frame, merging->native) {
		if (anchor && frame->object == merging->interpreter->object &&
		    anchor - frame->sp < frame_bytes(merging->native, frame)) {
			TRY(add_group(merging, *frame));
			anchor = next_anchor(merging->words);
		}
		TRY(ARRAY_PUSH(merging->out, *frame));
	}
	return NULL;
}

static bool is_in_range(const struct frame *frame, uint64_t start, uint64_t end)
{
	return frame_lookup(frame, frame->address) - start < end - start;
}

static bool is_interpreter(const struct python_interpreter *interpreter, const struct frame *frame)
{
	return frame->object == interpreter->object &&
	       (is_in_range(frame, interpreter->start, interpreter->end) ||
		is_in_range(frame, interpreter->cold_start, interpreter->cold_end));
}

/* A stripped file does not name it, but it is the fragment that has the function's frame size. */
static struct error *seek_cold_part(struct python_interpreter *interpreter,
				    const struct stack *stack)
{
	struct code_extent extent;

	ARRAY_EACH(frame, stack)
		if (frame->flags & LOG_FRAME_RETURN && is_interpreter(interpreter, frame))
			interpreter->frame_bytes =
				frame_bytes(stack, frame) ?: interpreter->frame_bytes;
	ARRAY_EACH(frame, stack) {
		if (frame->object != interpreter->object || !interpreter->frame_bytes ||
		    frame_bytes(stack, frame) != interpreter->frame_bytes ||
		    is_interpreter(interpreter, frame))
			continue;
		TRY(site_find_function(interpreter->arch, frame->object,
				       frame_lookup(frame, frame->offset),
				       frame_lookup(frame, frame->address), &extent));
		if (extent.is_fragment &&
		    extent.end - extent.start > interpreter->cold_end - interpreter->cold_start) {
			interpreter->cold_start = extent.start;
			interpreter->cold_end = extent.end;
		}
	}
	return NULL;
}

static size_t count_interpreters(const struct python_merging *merging)
{
	size_t count = 0;

	ARRAY_EACH(frame, merging->native)
		count += is_interpreter(merging->interpreter, frame);
	return count;
}

static bool reaches_root(const struct stack *stack)
{
	return stack->end == LOG_STACK_WHOLE || stack->end == LOG_STACK_GUESSED;
}

/*
 * Before 3.11, each frame has a call of the interpreter to itself. They are paired from the root,
 * since the innermost call may not have linked its frame yet. A generator that passes an exception
 * on to another is linked without such a call, so there may also be frames to spare.
 */
static struct error *merge_by_count(struct python_merging *merging, bool is_whole)
{
	size_t groups = count_anchors(merging->words);
	size_t calls = count_interpreters(merging);

	if (calls < groups) {
		TRY(seek_cold_part(merging->interpreter, merging->native));
		calls = count_interpreters(merging);
	}
	if (!is_whole || !reaches_root(merging->native))
		groups = calls;
	ARRAY_EACH(frame, merging->native) {
		if (is_interpreter(merging->interpreter, frame))
			for (calls--; groups > calls; groups--)
				TRY(add_group(merging, *frame));
		TRY(ARRAY_PUSH(merging->out, *frame));
	}
	return NULL;
}

/* The native walk ended before it got to these. They are true callers, but not direct ones. */
static struct error *add_unplaced(struct python_merging *merging)
{
	struct frame native = { .flags = LOG_FRAME_RETURN };
	struct managed_place gap = { 0 };

	TRY(managed_functions_add(merging->codes->functions, PYTHON_RUNTIME_NAME, GAP_NAME, "",
				  &gap.function));
	TRY(ARRAY_PUSH(merging->out, managed_frame(gap, &native)));
	while (merging->words.left)
		TRY(add_group(merging, native));
	return NULL;
}

/* Python's outer frames did not fit, so the stack ends with the last that did. */
static struct error *cut_at_last_frame(struct python_merging *merging)
{
	struct stack *out = merging->out;
	size_t count = out->count;

	while (count && out->items[count - 1].object->described.kind != LOG_OBJECT_MANAGED)
		count--;
	if (next_anchor(merging->words) || !merging->words.left) {
		out->count = count ?: out->count;
		return NULL;
	}
	for (; count < out->count; count++)
		if (is_interpreter(merging->interpreter, &out->items[count])) {
			/* The call that runs the frames before comes right after them. */
			if (count && out->items[count - 1].sp == out->items[count].sp)
				continue;
			out->count = count;
			return add_group(merging, out->items[count]);
		}
	return NULL;
}

/* Marks the innermost call of the interpreter, if there is one. */
static struct error *mark_as_unread(struct python_merging *merging, struct stack *stack)
{
	struct managed_place mark = { 0 };
	size_t at = 0;

	while (at < stack->count && !is_interpreter(merging->interpreter, &stack->items[at]))
		at++;
	if (at == stack->count || stack->count >= LOG_DEEPEST_STACK)
		return NULL;
	TRY(managed_functions_add(merging->codes->functions, PYTHON_RUNTIME_NAME, UNREAD_NAME, "",
				  &mark.function));
	TRY(ARRAY_RESERVE(stack, stack->count + 1));
	memmove(stack->items + at + 1, stack->items + at,
		(stack->count++ - at) * sizeof(*stack->items));
	stack->items[at] = managed_frame(mark, &stack->items[at + 1]);
	return NULL;
}

struct error *python_merge(struct python_interpreter *interpreter, struct python_codes *codes,
			   struct cursor words, struct stack *scratch, struct stack *stack)
{
	uint64_t outcome = cursor_host_u64(&words);
	struct python_merging merging = { interpreter, codes, words, stack, scratch };

	if (words.failed || outcome >= PYTHON_UNREADABLE)
		return mark_as_unread(&merging, stack);
	if (!words.left)
		return NULL;
	scratch->count = 0;
	TRY(codes->layout.entry_value ? merge_by_anchors(&merging)
				      : merge_by_count(&merging, outcome == PYTHON_WHOLE));
	if (outcome == PYTHON_CUT) {
		TRY(cut_at_last_frame(&merging));
		stack->end = LOG_STACK_CUT;
	}
	if (merging.words.left) {
		TRY(add_unplaced(&merging));
		stack->end = reaches_root(stack) ? LOG_STACK_NO_RULE : stack->end;
	}
	if (scratch->count > LOG_DEEPEST_STACK)
		stack->end = LOG_STACK_CUT;
	TRY(ARRAY_RESERVE(stack, scratch->count));
	stack->count = MIN(scratch->count, LOG_DEEPEST_STACK);
	memcpy(stack->items, scratch->items, stack->count * sizeof(*stack->items));
	return NULL;
}
