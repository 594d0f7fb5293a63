#include "unwind/walk.h"

const struct site *walk_locate_return(const struct walk *walk, uint64_t *address)
{
	const struct site *site = walk->code->locate(walk->code, *address, true);

	for (const uint8_t *bits = walk->arch->address_bits; site->kind == SITE_UNMAPPED && *bits;
	     bits++)
		if (*address >> *bits) {
			*address &= (UINT64_C(1) << *bits) - 1;
			site = walk->code->locate(walk->code, *address, true);
		}
	return site;
}

enum step walk_return_to(struct walk *walk, uint64_t address, uint64_t slot, uint64_t sp)
{
	const struct site *site = walk_locate_return(walk, &address);

	if (site->kind == SITE_UNMAPPED)
		return STEP_FAILED;
	walk->site = *site;
	walk->slot = slot;
	walk->is_return = true;
	walk->is_guess = false;
	walk->came_by_frame_pointer = false;
	walk->registers.pc = address;
	walk->registers.known &= walk->arch->callee_saved;
	register_set(&walk->registers, walk->arch->sp, sp);
	return STEP_TAKEN;
}

/* Makes the frame that the registers describe, which may be at any instruction, the current one. */
static enum step enter_interrupted(struct walk *walk)
{
	walk->site = *walk->code->locate(walk->code, walk->registers.pc, false);
	walk->slot = 0;
	walk->is_return = walk->is_guess = walk->came_by_frame_pointer = false;
	return STEP_TAKEN;
}

static enum step leave_signal_frame(struct walk *walk)
{
	const struct arch *arch = walk->arch;
	struct cursor saved = cursor_over(walk->copy->bytes, walk->copy->size);

	cursor_bytes(&saved,
		     walk->registers.values[arch->sp] - walk->copy->start + arch->signal_offset);
	registers_load(&arch->signal_order, UINT64_MAX, &saved, &walk->registers);
	return saved.failed ? STEP_CUT : enter_interrupted(walk);
}

/* Gives the value, or for the LOCATION_AT kinds its address. */
static enum evaluation evaluate(const struct walk *walk, const struct location *location,
				const uint64_t *cfa, uint64_t *out)
{
	switch (location->kind) {
	case LOCATION_AT_CFA:
	case LOCATION_IS_CFA:
		*out = cfa ? *cfa + location->offset : 0;
		return EVALUATED;
	case LOCATION_IS_REGISTER:
		if (!register_is_known(&walk->registers, location->base))
			return EVALUATION_FAILED;
		*out = walk->registers.values[location->base] + location->offset;
		return EVALUATED;
	case LOCATION_AT_EXPRESSION:
	case LOCATION_IS_EXPRESSION:
		return expression_evaluate(location, &walk->registers, walk->copy, cfa, out);
	default:
		return EVALUATION_FAILED;
	}
}

static bool is_in_memory(const struct location *location)
{
	return location->kind == LOCATION_AT_CFA || location->kind == LOCATION_AT_EXPRESSION;
}

/* False if the copy ends below one of them. */
static bool restore_registers(struct walk *walk, const struct rule *rule, uint64_t cfa)
{
	struct registers *registers = &walk->registers;
	uint64_t values[UNWIND_REGISTERS];
	uint32_t known = registers->known;

	for (size_t i = 0; i < rule->count; i++) {
		const struct location *saved = &rule->saved[i];
		uint32_t bit = 1U << saved->number;

		values[i] = 0;
		if (evaluate(walk, saved, &cfa, &values[i]) != EVALUATED) {
			known &= ~bit;
		} else if (is_in_memory(saved) &&
			   (values[i] < registers->values[walk->arch->sp] || values[i] >= cfa)) {
			/* Compilers leave the rule in place after an epilogue has popped the value.
			 */
			values[i] = registers->values[saved->number];
		} else if (!is_in_memory(saved) || stack_read(walk->copy, values[i], &values[i])) {
			known |= bit;
		} else {
			return false;
		}
	}
	for (size_t i = 0; i < rule->count; i++)
		registers->values[rule->saved[i].number] = values[i];
	registers->known = known;
	return true;
}

static enum step leave_frame_at(struct walk *walk, const struct rule *rule, uint64_t cfa)
{
	uint64_t sp = walk->registers.values[walk->arch->sp];
	uint64_t address;
	uint64_t slot = 0;

	/* Every frame that made a call has taken some stack, so a walk cannot go round in circles.
	 */
	if (cfa < sp || (cfa == sp && walk->is_return) ||
	    evaluate(walk, &rule->return_address, &cfa, &address) != EVALUATED)
		return STEP_FAILED;
	if (is_in_memory(&rule->return_address)) {
		slot = address;
		if (!stack_read(walk->copy, slot, &address)) {
			walk->missing_slot = slot;
			return STEP_CUT;
		}
	}
	if (!restore_registers(walk, rule, cfa))
		return STEP_CUT;

	/* Both ABIs let the first frame of a thread say so with zeroes. */
	if (!address && register_is_known(&walk->registers, walk->arch->fp) &&
	    !walk->registers.values[walk->arch->fp])
		return STEP_ROOT;
	return walk_return_to(walk, address, slot, cfa);
}

/*
 * On arm64 a frame record may lie anywhere in its frame, so it gives no exact stack pointer for the
 * caller. The caller's own record, and the rule that says where that is, give its frame instead.
 */
static bool cfa_from_frame_record(const struct walk *walk, const struct rule *rule, uint64_t *cfa)
{
	if (!walk->came_by_frame_pointer || walk->arch->link == NO_REGISTER)
		return false;
	for (size_t i = 0; i < rule->count; i++)
		if (rule->saved[i].number == walk->arch->fp &&
		    rule->saved[i].kind == LOCATION_AT_CFA) {
			*cfa = walk->registers.values[walk->arch->fp] - rule->saved[i].offset;
			return true;
		}
	return false;
}

/* The rule needs a register that is not known, but it still says how the frame is laid out. */
static enum step leave_scanned_frame(struct walk *walk, const struct rule *rule)
{
	uint64_t slot;

	if (rule->return_address.kind != LOCATION_AT_CFA || !walk_scan(walk, &slot))
		return STEP_FAILED;

	enum step step = leave_frame_at(walk, rule, slot - rule->return_address.offset);

	walk->is_guess = true;
	return step;
}

static enum step step_out(struct walk *walk)
{
	const struct rule *rule = walk->site.rule;
	uint64_t cfa;

	if (walk->site.kind == SITE_SIGNAL_RETURN)
		return leave_signal_frame(walk);
	if (!rule)
		return walk_without_rule(walk);
	if (rule->return_address.kind == LOCATION_UNDEFINED)
		return STEP_ROOT;
	if (cfa_from_frame_record(walk, rule, &cfa))
		return leave_frame_at(walk, rule, cfa);
	switch (evaluate(walk, &rule->cfa, NULL, &cfa)) {
	case EVALUATED:
		return leave_frame_at(walk, rule, cfa);
	case EVALUATION_OFF_STACK:
		return STEP_CUT;
	default:
		return leave_scanned_frame(walk, rule);
	}
}

static uint32_t digest_registers(const struct walk *walk)
{
	uint64_t digest = 0;

	for (uint32_t left = walk->arch->callee_saved & walk->registers.known; left;
	     left &= left - 1)
		digest = (digest << 9 | digest >> 55) + walk->registers.values[__builtin_ctz(left)];
	return digest * 0x9e3779b97f4a7c15 >> 32;
}

static struct frame current_frame(const struct walk *walk)
{
	/* The kernel makes a handler return to the start of the trampoline; nothing called from
	 * there. */
	bool is_return = walk->is_return && walk->site.kind != SITE_SIGNAL_RETURN;

	return (struct frame){
		.object = walk->site.object,
		.offset = walk->site.offset,
		.address = walk->registers.pc,
		.sp = walk->registers.values[walk->arch->sp],
		.slot = walk->slot,
		.digest = digest_registers(walk),
		.flags =
			(is_return ? LOG_FRAME_RETURN : 0) | (walk->is_guess ? LOG_FRAME_GUESS : 0),
	};
}

struct error *unwind(const struct arch *arch, struct code_source *code,
		     const struct registers *registers, const struct stack_copy *copy,
		     struct stack *stack)
{
	static const enum log_stack_end ends[] = {
		[STEP_TAKEN] = LOG_STACK_CUT,	   [STEP_ROOT] = LOG_STACK_WHOLE,
		[STEP_CUT] = LOG_STACK_CUT,	   [STEP_CHAIN_END] = LOG_STACK_FRAME_POINTER,
		[STEP_FAILED] = LOG_STACK_NO_RULE,
	};
	struct walk walk = { arch, code, copy, *registers };
	enum step step = enter_interrupted(&walk);
	bool has_guessed = false;

	while (step == STEP_TAKEN && stack->count < LOG_DEEPEST_STACK) {
		TRY(ARRAY_PUSH(stack, current_frame(&walk)));
		stack->frame_pointer = register_is_known(&walk.registers, arch->fp)
					       ? walk.registers.values[arch->fp]
					       : 0;
		has_guessed |= walk.is_guess;
		step = register_is_known(&walk.registers, arch->sp) ? step_out(&walk) : STEP_FAILED;
	}
	stack->missing_slot = walk.missing_slot;
	stack->end = step == STEP_ROOT && has_guessed ? LOG_STACK_GUESSED : ends[step];
	return NULL;
}

enum call_check unwind_check_call(const struct arch *arch, struct code_source *code,
				  const struct frame *caller, const struct frame *callee)
{
	enum site_kind kind = code->locate(code, caller->address, true)->kind;
	struct code_window window = { .address = caller->address };
	uint64_t target;

	if (kind == SITE_UNMAPPED)
		return CALL_IMPOSSIBLE;
	if (kind == SITE_SIGNAL_RETURN || !code->read(code, &window))
		return CALL_POSSIBLE;
	if (!arch->follows_call(&window, &target))
		return CALL_IMPOSSIBLE;
	return target == callee->address ? CALL_CONFIRMED : CALL_POSSIBLE;
}

enum frame_pointer_use unwind_frame_pointer_use(const struct arch *arch, struct code_source *code,
						const struct frame *frame)
{
	const struct site *site =
		code->locate(code, frame->address, frame->flags & LOG_FRAME_RETURN);
	const struct rule *rule = site->rule;

	if (site->kind == SITE_ENTRY || (rule && rule->return_address.kind == LOCATION_UNDEFINED))
		return FRAME_POINTER_ROOT;
	if (!rule || arch->link != NO_REGISTER)
		return FRAME_POINTER_UNKNOWN;
	return rule->cfa.kind == LOCATION_IS_REGISTER && rule->cfa.base == arch->fp
		       ? FRAME_POINTER_SET
		       : FRAME_POINTER_UNSET;
}
