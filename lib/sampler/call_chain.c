#include "sampler/call_chain.h"

enum {
	/* arm64 keeps a signature in the bits above a return address, and the kernel strips it. */
	SIGNATURE_SHIFT = 28,
};

struct call_chain call_chain_split(struct cursor entries)
{
	struct call_chain chain = { 0 };
	struct cursor *part = NULL;

	while (entries.left) {
		uint64_t entry = cursor_host_u64(&entries);

		if (entry < PERF_CONTEXT_MAX) {
			chain.length++;
			if (part)
				part->left += sizeof(entry);
			continue;
		}
		part = entry == PERF_CONTEXT_KERNEL ? &chain.kernel
		       : entry == PERF_CONTEXT_USER ? &chain.user
						    : NULL;
		if (part)
			*part = cursor_over(entries.at, 0);
		if (entry == CALLCHAIN_USER_DEFERRED) {
			chain.is_deferred = true;
			chain.cookie = cursor_host_u64(&entries);
		}
	}
	return chain;
}

bool call_chain_is_full(const struct call_chain *chain, const struct perf_event_attr *attr)
{
	return chain->length == (size_t)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH);
}

static struct cursor callers_of(const struct call_chain *chain)
{
	struct cursor callers = chain->user;

	cursor_host_u64(&callers);
	return callers;
}

struct error *call_chain_add_callers(struct walker *walker, struct process *process,
				     const struct call_chain *chain, bool is_full,
				     struct stack *stack)
{
	struct cursor callers = callers_of(chain);
	struct frame frame;

	stack->end = LOG_STACK_FRAME_POINTER;
	while (callers.left && stack->count < LOG_DEEPEST_STACK) {
		uint64_t address = cursor_host_u64(&callers);

		if (!process_find(process, address - 1))
			return NULL;
		TRY(walker_locate(walker, process, address, LOG_FRAME_RETURN, &frame));
		TRY(ARRAY_PUSH(stack, frame));
	}
	if (is_full || callers.left)
		stack->end = LOG_STACK_CUT;
	return NULL;
}

/*
 * The chain does not say where its frame records lay, so the kernel's walk is repeated in the copy.
 * False unless it arrives at the record at `wanted`, whose return address is then next in callers.
 */
static bool skip_to_record(struct cursor *callers, const struct stack_copy *copy, uint64_t record,
			   uint64_t wanted)
{
	while (record != wanted) {
		uint64_t listed = cursor_host_u64(callers);
		uint64_t found;

		if (callers->failed ||
		    !stack_read(copy, record + (copy->is_32_bit ? 4 : 8), &found) ||
		    (found ^ listed) << SIGNATURE_SHIFT || !stack_read(copy, record, &record))
			return false;
	}
	return true;
}

/*
 * Adds the frame that the last one returns to, unless the call there cannot have led to it. After a
 * function that has no frame record of its own, the chain lacks one caller: the call names it.
 */
static struct error *add_checked(struct walker *walker, struct process *process, uint64_t address,
				 enum frame_pointer_use use, struct stack *stack, bool *is_added)
{
	struct frame caller, skipped;
	enum call_check check;

	*is_added = false;
	if (!process_find(process, address - 1))
		return NULL;
	TRY(walker_locate(walker, process, address, LOG_FRAME_RETURN, &caller));
	if (use == FRAME_POINTER_INHERITED) {
		uint64_t target = walker_call_target(walker, process, &caller);

		if (target) {
			TRY(walker_locate(walker, process, target, 0, &skipped));
			TRY(ARRAY_PUSH(stack, skipped));
		} else {
			caller.flags |= LOG_FRAME_GUESS;
		}
	} else {
		TRY(walker_check_call(walker, process, &caller, &stack->items[stack->count - 1],
				      &check));
		if (check == CALL_IMPOSSIBLE)
			return NULL;
	}
	*is_added = true;
	return ARRAY_PUSH(stack, caller);
}

static bool has_guess(const struct stack *stack)
{
	ARRAY_EACH(frame, stack)
		if (frame->flags & LOG_FRAME_GUESS)
			return true;
	return false;
}

struct error *call_chain_continue(struct walker *walker, struct process *process,
				  const struct call_chain *chain, bool is_full,
				  uint64_t frame_pointer, const struct stack_copy *copy,
				  struct stack *stack)
{
	struct cursor callers = callers_of(chain);
	size_t walked_count = stack->count;
	enum frame_pointer_use use;

	if (!callers.left || !stack->frame_pointer ||
	    !skip_to_record(&callers, copy, frame_pointer, stack->frame_pointer))
		return NULL;
	for (bool is_added = true; is_added;) {
		TRY(walker_frame_pointer_use(walker, process, &stack->items[stack->count - 1],
					     &use));
		if ((use != FRAME_POINTER_SET && use != FRAME_POINTER_INHERITED) || !callers.left ||
		    stack->count + 2 > LOG_DEEPEST_STACK)
			break;
		TRY(add_checked(walker, process, cursor_host_u64(&callers), use, stack, &is_added));
	}
	if (stack->count == walked_count)
		return NULL;
	if (use == FRAME_POINTER_ROOT)
		stack->end = has_guess(stack) ? LOG_STACK_GUESSED : LOG_STACK_WHOLE;
	else
		stack->end = is_full && !callers.left ? LOG_STACK_CUT : LOG_STACK_FRAME_POINTER;
	return NULL;
}

/*
 * A record gives the call instruction, not the return address. The processor holds at most 32 and
 * does not say whether older ones were pushed out, so these stacks count as cut.
 */
struct error *call_chain_add_branches(struct walker *walker, struct process *process,
				      struct cursor branches, struct stack *stack)
{
	struct perf_branch branch;
	struct frame frame;

	stack->end = LOG_STACK_CUT;
	while (stack->count < LOG_DEEPEST_STACK && perf_next_branch(&branches, &branch) &&
	       process_find(process, branch.from)) {
		/* One byte into the call, so that it is looked up like a return address. */
		TRY(walker_locate(walker, process, branch.from + 1, LOG_FRAME_RETURN, &frame));
		TRY(ARRAY_PUSH(stack, frame));
	}
	return NULL;
}
