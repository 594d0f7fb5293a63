#include "unwind/unwind.h"

#include "unwind/fallback.h"
#include "unwind/roots.h"

enum {
	/* For one walk. The rules are kept, so the next walk of such a stack gets further. */
	MOST_NEW_RULES = 256
};

/* With THUMB_CODE where that applies. */
static uint64_t interrupted_address(const struct unwinder *unwinder)
{
	uint64_t pc = unwinder->registers.pc;
	struct code_window window;

	return unwinder->arch->is_thumb_code && code_read_window(unwinder->code, pc, &window) &&
			       unwinder->arch->is_thumb_code(&window)
		       ? pc | THUMB_CODE
		       : pc;
}

/* Makes the frame that the registers describe, which may be at any instruction, the current one. */
static enum step_result enter_interrupted(struct unwinder *unwinder)
{
	uint64_t pc = interrupted_address(unwinder);

	unwinder->position =
		(struct code_position){ pc, false,
					*unwinder->code->locate(unwinder->code, pc, false) };
	unwinder->interrupted_known = unwinder->registers.known;
	unwinder->slot = 0;
	unwinder->is_guess = unwinder->is_sp_inexact = unwinder->came_by_frame_pointer = false;
	return STEP_TAKEN;
}

static enum step_result leave_signal_frame(struct unwinder *unwinder)
{
	const struct arch *arch = unwinder->arch;
	struct cursor saved = cursor_over(unwinder->copy->bytes, unwinder->copy->size);
	size_t offset = arch->signal_offset;
	struct registers registers;
	struct code_window window;

	if (unwinder->is_sp_inexact)
		return STEP_FAILED;
	if (arch->find_signal_offset &&
	    code_read_window(unwinder->code, unwinder->position.address, &window))
		offset = arch->find_signal_offset(&window, unwinder->position.is_return);
	cursor_bytes(&saved, unwinder_sp(unwinder) - unwinder->copy->start + offset);
	registers_load(&arch->signal_order, UINT64_MAX, &saved, &registers);
	if (saved.failed)
		return STEP_CUT;
	/* While sigreturn restores the registers, the stack pointer may be the new one already. */
	if (!unwinder->position.is_return &&
	    unwinder->code->locate(unwinder->code, registers.pc, false)->kind == CODE_UNMAPPED)
		return STEP_FAILED;
	unwinder->registers = registers;
	return enter_interrupted(unwinder);
}

static enum step_result step_out(struct unwinder *unwinder)
{
	const struct unwind_rule *rule = unwinder->position.site.rule;

	switch (unwinder->position.site.kind) {
	case CODE_ROOT:
	case CODE_COROUTINE_ROOT:
		return STEP_ROOT;
	case CODE_SIGNAL_RETURN:
		return leave_signal_frame(unwinder);
	case CODE_SWITCHES_STACK:
		return fallback_stack_switch(unwinder);
	default:
		break;
	}
	if (!unwinder->position.is_return &&
	    root_is_new_thread(unwinder->code, &unwinder->registers))
		return STEP_ROOT;
	if (!rule)
		return fallback_without_rule(unwinder);
	if (rule->return_address.kind == LOCATION_UNDEFINED)
		return STEP_ROOT;

	enum step_result step = fallback_apply_rule(unwinder, rule);

	return step == STEP_FAILED ? fallback_correct_rule(unwinder) : step;
}

/* Beyond a guess even a table's rule may be reading an old frame, so each call is checked. */
static enum step_result step_out_after_guess(struct unwinder *unwinder)
{
	struct code_position callee = unwinder->position;
	enum step_result step = step_out(unwinder);

	if (step == STEP_TAKEN && unwinder->position.is_return &&
	    facts_check_call(unwinder->code, &unwinder->position, &callee) == CALL_IMPOSSIBLE)
		return STEP_FAILED;
	return step;
}

static struct frame current_frame(const struct unwinder *unwinder)
{
	const struct code_position *position = &unwinder->position;
	/* These return addresses were planted. No call precedes them, so they name themselves. */
	bool is_return = position->is_return && position->site.kind != CODE_SIGNAL_RETURN &&
			 position->site.kind != CODE_COROUTINE_ROOT;

	return (struct frame){
		.object = position->site.object,
		.offset = position->site.offset,
		.address = arch_plain_address(unwinder->arch, position->address),
		.sp = unwinder_sp(unwinder),
		.slot = unwinder->slot,
		.flags = (is_return ? LOG_FRAME_RETURN : 0) |
			 (unwinder->is_guess ? LOG_FRAME_GUESS : 0),
	};
}

static uint64_t frame_pointer(const struct unwinder *unwinder)
{
	unsigned fp = unwinder->arch->fp;

	return register_is_known(&unwinder->registers, fp) ? unwinder->registers.values[fp] : 0;
}

struct error *unwind(struct code_source *code, const struct registers *registers,
		     const struct stack_copy *copy, struct stack *stack)
{
	static const enum log_stack_end ends[] = {
		[STEP_TAKEN] = LOG_STACK_CUT,	   [STEP_ROOT] = LOG_STACK_WHOLE,
		[STEP_CUT] = LOG_STACK_CUT,	   [STEP_CHAIN_END] = LOG_STACK_FRAME_POINTER,
		[STEP_FAILED] = LOG_STACK_NO_RULE,
	};
	struct stack_copy words = { copy->start, copy->bytes, copy->size,
				    code->arch->word_bytes == 4 };
	struct unwinder unwinder = { code->arch, code, &words, .registers = *registers };
	enum step_result step = enter_interrupted(&unwinder);
	size_t proved_count = stack->count;
	uint64_t derived_before = facts_derivation_count(code);
	bool has_guessed = false;

	while (step == STEP_TAKEN && stack->count < LOG_DEEPEST_STACK) {
		TRY(ARRAY_PUSH(stack, current_frame(&unwinder)));
		has_guessed |= unwinder.is_guess;
		if (!has_guessed)
			stack->frame_pointer = frame_pointer(&unwinder);
		unwinder.missing_slot = 0;
		if (!register_is_known(&unwinder.registers, code->arch->sp))
			step = STEP_FAILED;
		else if (facts_derivation_count(code) - derived_before >= MOST_NEW_RULES)
			step = STEP_CUT;
		else
			step = code->hook ? code->hook->step(code->hook, &unwinder, stack)
					  : STEP_DECLINED;
		if (step == STEP_DECLINED)
			step = has_guessed ? step_out_after_guess(&unwinder) : step_out(&unwinder);
		if (!has_guessed)
			proved_count = stack->count;
	}
	stack->missing_slot = step == STEP_CUT && !has_guessed ? unwinder.missing_slot : 0;
	stack->end = ends[step];
	if (has_guessed && step == STEP_ROOT) {
		stack->end = LOG_STACK_GUESSED;
	} else if (has_guessed) {
		stack->end = LOG_STACK_NO_RULE;
		stack->count = proved_count;
	}
	return NULL;
}

static struct code_position position_of(struct code_source *code, const struct frame *frame)
{
	bool is_return = frame->flags & LOG_FRAME_RETURN;

	return (struct code_position){ frame->address, is_return,
				       *code->locate(code, frame->address, is_return) };
}

enum call_check unwind_check_call(struct code_source *code, const struct frame *caller,
				  const struct frame *callee)
{
	struct code_position called = position_of(code, callee);
	struct code_position calling = { caller->address, true,
					 *code->locate(code, caller->address, true) };

	/* Whatever a signal interrupts, it made no call. */
	if (code->locate(code, callee->address, true)->kind == CODE_SIGNAL_RETURN)
		return CALL_POSSIBLE;
	return facts_check_call(code, &calling, &called);
}

enum frame_pointer_use unwind_frame_pointer_use(struct code_source *code, const struct frame *frame)
{
	struct code_position position = position_of(code, frame);

	return facts_frame_pointer_use(code, &position);
}
