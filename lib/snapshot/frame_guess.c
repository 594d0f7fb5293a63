#include "snapshot/frame_guess.h"

enum {
	MOST_TRIALS = 64
};

static size_t count_proved(const struct stack *stack)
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

struct error *frame_guess_improve(struct walker *walker, struct process *process,
				  struct registers registers, const struct stack_copy *copy,
				  struct stack *stack)
{
	AUTO_ARRAY struct stack trial = { 0 };
	size_t proved_count = count_proved(stack);
	const struct frame *last = &stack->items[proved_count - 1];
	int trials_left = MOST_TRIALS;

	for (uint64_t at = last->sp; at - copy->start < copy->size && trials_left; at += 8) {
		enum call_check check;

		if (!may_be_record(process, copy, at))
			continue;
		trials_left--;
		trial.count = 0;
		register_set(&registers, arch_native()->fp, at);
		TRY(walker_walk(walker, process, &registers, copy, &trial));
		if (trial.count <= proved_count || count_proved(&trial) < trial.count ||
		    (trial.end != LOG_STACK_WHOLE && trial.end != LOG_STACK_CUT))
			continue;
		/* Calls that have returned leave records too, but those called other functions. */
		TRY(walker_check_call(walker, process, &trial.items[proved_count], last, &check));
		if (check == CALL_IMPOSSIBLE)
			continue;

		struct stack first = *stack;

		trial.items[proved_count].flags |= LOG_FRAME_GUESS;
		if (trial.end == LOG_STACK_WHOLE)
			trial.end = LOG_STACK_GUESSED;
		*stack = trial;
		trial = first;
		break;
	}
	return NULL;
}
