#include "snapshot/frame_guess.h"

enum {
	MOST_TRIALS = 64
};

static size_t count_sure(const struct stack *stack)
{
	size_t count = 0;

	while (count < stack->count && !(stack->items[count].flags & LOG_FRAME_GUESS))
		count++;
	return count;
}

/* A saved frame pointer, and then an address in code. */
static bool may_be_record(const struct process *process, const struct stack_copy *copy,
			  uint64_t address)
{
	uint64_t link, return_address;

	return stack_read(copy, address, &link) && stack_read(copy, address + 8, &return_address) &&
	       process_find(process, return_address) && !process_find(process, link);
}

/* Calls that have returned leave records too, but theirs follow calls to other functions. */
static struct error *calls_another(const struct frame *caller, const struct frame *callee,
				   bool *is_stale)
{
	struct code_window code = { .address = caller->offset };
	struct elf_symbol called, running;
	uint64_t target = 0;

	*is_stale = !object_read_code(caller->object, caller->offset, &code) ||
		    !arch_native()->follows_call(&code, &target);
	if (*is_stale || !target)
		return NULL;
	TRY(object_find_symbol(caller->object, target, &called));
	TRY(object_find_symbol(callee->object, callee->offset - (callee->flags & LOG_FRAME_RETURN),
			       &running));

	/* A stub's name is that of its function, and "@plt". */
	*is_stale = called.name && running.name &&
		    strncmp(called.name, running.name, strcspn(called.name, "@.")) != 0;
	return NULL;
}

struct error *frame_guess_improve(struct walker *walker, struct process *process,
				  struct registers registers, const struct stack_copy *copy,
				  struct stack *stack)
{
	AUTO_ARRAY struct stack trial = { 0 };
	size_t sure_count = count_sure(stack);
	const struct frame *last = &stack->items[sure_count - 1];
	int trials_left = MOST_TRIALS;

	for (uint64_t at = last->sp; at - copy->start < copy->size && trials_left; at += 8) {
		bool is_stale;

		if (!may_be_record(process, copy, at))
			continue;
		trials_left--;
		trial.count = 0;
		register_set(&registers, arch_native()->fp, at);
		TRY(walker_walk(walker, process, &registers, copy, &trial));
		if (trial.count <= sure_count || count_sure(&trial) < trial.count ||
		    (trial.end != LOG_STACK_WHOLE && trial.end != LOG_STACK_CUT))
			continue;
		TRY(calls_another(&trial.items[sure_count], last, &is_stale));
		if (is_stale)
			continue;

		struct stack first = *stack;

		trial.items[sure_count].flags |= LOG_FRAME_GUESS;
		*stack = trial;
		trial = first;
		break;
	}
	return NULL;
}
