#include "unwind/fallback.h"

#include "base/array.h"

enum {
	FARTHEST_SCAN_BYTES = 8192,
	LARGEST_FRAME_BYTES = 8 << 20,
	RED_ZONE_BYTES = 128,
	MOST_MOVED_ARGUMENT_BYTES = 256,
	MOST_TRIED_CALLS = 16,
};

/* A word that may be the current frame's return address. */
struct return_candidate {
	struct code_position caller;
	uint64_t slot; /* 0 for the link register */
	enum call_check check;
};

static unsigned word_bytes(const struct unwinder *unwinder)
{
	return unwinder->arch->word_bytes;
}

/* A frame record is the caller's frame pointer, and then the return address. */
static unsigned frame_record_bytes(const struct unwinder *unwinder)
{
	return 2 * word_bytes(unwinder);
}

static bool examine(const struct unwinder *unwinder, uint64_t value, uint64_t slot,
		    struct return_candidate *out)
{
	out->caller = step_locate_return(unwinder, value);
	out->slot = slot;
	out->check = facts_check_call(unwinder->code, &out->caller, &unwinder->position);
	return out->check != CALL_IMPOSSIBLE;
}

static bool examine_slot(const struct unwinder *unwinder, uint64_t slot,
			 struct return_candidate *out)
{
	uint64_t value;

	return stack_read(unwinder->copy, slot, &value) && examine(unwinder, value, slot, out);
}

static bool examine_link(const struct unwinder *unwinder, struct return_candidate *out)
{
	unsigned link = unwinder->arch->link;

	return register_is_known(&unwinder->registers, link) &&
	       examine(unwinder, unwinder->registers.values[link], 0, out);
}

/* The first candidate in the slots from `from` up to, but not including, `to`. */
static bool scan(const struct unwinder *unwinder, uint64_t from, uint64_t to,
		 struct return_candidate *out)
{
	const struct code_position *position = &unwinder->position;
	uint64_t value;

	for (uint64_t slot = from; slot < to && stack_read(unwinder->copy, slot, &value);
	     slot += word_bytes(unwinder)) {
		/* An adapter that moves a call's arguments leaves a copy of its return address. */
		if (value == position->address && position->site.kind == CODE_GENERATED)
			continue;
		/* A pointer to any function that never returns looks like a coroutine's root. */
		if (examine(unwinder, value, slot, out) &&
		    out->caller.site.kind != CODE_COROUTINE_ROOT)
			return true;
	}
	return false;
}

static bool scan_frame(const struct unwinder *unwinder, uint64_t from, struct return_candidate *out)
{
	return scan(unwinder, from, unwinder_sp(unwinder) + FARTHEST_SCAN_BYTES, out);
}

/* The record that the frame pointer names; 0 unless that may lie in the current frame. */
static uint64_t plausible_frame_record(const struct unwinder *unwinder)
{
	uint64_t fp = unwinder->registers.values[unwinder->arch->fp] +
		      unwinder->arch->frame_record_offset;

	return register_is_known(&unwinder->registers, unwinder->arch->fp) &&
			       fp % word_bytes(unwinder) == 0 &&
			       fp - unwinder_sp(unwinder) <= LARGEST_FRAME_BYTES
		       ? fp
		       : 0;
}

/* Leaves a frame that a rule lays out, given where its return address is. */
static enum step_result leave_at_slot(struct unwinder *unwinder, const struct unwind_rule *rule,
				      uint64_t slot, bool is_proved)
{
	enum step_result step =
		step_leave_frame(unwinder, rule, slot - rule->return_address.offset);

	if (step == STEP_TAKEN)
		unwinder->is_guess |= !is_proved;
	return step;
}

/*
 * HotSpot's interpreter extends its caller's frame, and keeps the old stack pointer just below its
 * own frame record. Such a word is believed if the rule leads from it to a return address.
 */
static bool find_by_sender_sp(const struct unwinder *unwinder, uint64_t lowest,
			      struct return_candidate *out)
{
	uint64_t sp = unwinder_sp(unwinder);
	uint64_t sender_sp;

	return unwinder->came_by_frame_pointer && unwinder->position.site.kind == CODE_GENERATED &&
	       stack_read(unwinder->copy, unwinder->slot - frame_record_bytes(unwinder),
			  &sender_sp) &&
	       sender_sp - sp <= FARTHEST_SCAN_BYTES &&
	       examine_slot(unwinder, lowest + (sender_sp - sp), out);
}

/*
 * The rule counts from the stack pointer, so it gives only the lowest place that the slot can have.
 */
static enum step_result leave_with_inexact_sp(struct unwinder *unwinder,
					      const struct unwind_rule *rule, uint64_t lowest_cfa)
{
	uint64_t lowest = lowest_cfa + rule->return_address.offset;
	uint64_t fp = plausible_frame_record(unwinder);
	uint64_t record_slot = fp + word_bytes(unwinder);
	struct return_candidate first, in_record;

	if (fp &&
	    facts_frame_pointer_use(unwinder->code, &unwinder->position) == FRAME_POINTER_SET &&
	    rule_find_saved(rule, unwinder->arch->fp) && record_slot >= lowest)
		return leave_at_slot(unwinder, rule, record_slot, true);
	if (find_by_sender_sp(unwinder, lowest, &first))
		return leave_at_slot(unwinder, rule, first.slot, true);
	if (!scan_frame(unwinder, lowest, &first))
		return STEP_FAILED;
	if (first.slot == record_slot || first.check == CALL_CONFIRMED)
		return leave_at_slot(unwinder, rule, first.slot, true);
	if (record_slot - lowest <= MOST_MOVED_ARGUMENT_BYTES &&
	    examine_slot(unwinder, record_slot, &in_record))
		return leave_at_slot(unwinder, rule, record_slot,
				     in_record.check == CALL_CONFIRMED);
	return leave_at_slot(unwinder, rule, first.slot, false);
}

/*
 * OpenSSL's SHA code keeps its caller's stack pointer in the red zone, below where any copy begins.
 * It took that from its frame, so try each word there that points further up the stack.
 */
static enum step_result leave_without_red_zone(struct unwinder *unwinder,
					       const struct unwind_rule *rule, uint64_t missing)
{
	uint64_t sp = unwinder_sp(unwinder);
	struct unwinder trial = *unwinder;
	struct return_candidate candidate;
	uint64_t value, cfa;

	for (uint64_t at = sp;
	     at - sp < FARTHEST_SCAN_BYTES && stack_read(unwinder->copy, at, &value);
	     at += word_bytes(unwinder)) {
		struct stack_copy red_zone = { missing,
					       unwinder->copy->bytes + (at - unwinder->copy->start),
					       word_bytes(unwinder), unwinder->copy->is_32_bit };

		trial.copy = &red_zone;
		if (value - at <= FARTHEST_SCAN_BYTES &&
		    step_find_cfa(&trial, rule, &cfa) == EVALUATED &&
		    examine_slot(unwinder, cfa + rule->return_address.offset, &candidate))
			return leave_at_slot(unwinder, rule, candidate.slot,
					     candidate.check == CALL_CONFIRMED);
	}
	return STEP_CUT;
}

/*
 * Assembly may keep its CFA in a scratch register across calls of helpers that it knows to leave
 * that register alone, as OpenSSL's AES-GCM does. Then the register still has the sampled value.
 */
static bool find_by_scratch_register(const struct unwinder *unwinder,
				     const struct unwind_rule *rule, struct return_candidate *out)
{
	unsigned base = rule->cfa.base;

	return rule->cfa.kind == LOCATION_IS_REGISTER && base < UNWIND_REGISTERS &&
	       (unwinder->interrupted_known & ~unwinder->arch->callee_saved) >> base & 1 &&
	       examine_slot(unwinder,
			    unwinder->registers.values[base] + rule->cfa.offset +
				    rule->return_address.offset,
			    out);
}

/* The rule needs a register that is not known, but it still says how the frame is laid out. */
static enum step_result leave_without_register(struct unwinder *unwinder,
					       const struct unwind_rule *rule)
{
	struct return_candidate first, later;

	if (find_by_scratch_register(unwinder, rule, &first))
		return leave_at_slot(unwinder, rule, first.slot, true);
	if (!scan_frame(unwinder, unwinder_sp(unwinder), &first))
		return STEP_FAILED;
	later = first;
	while (later.check != CALL_CONFIRMED)
		if (!scan_frame(unwinder, later.slot + word_bytes(unwinder), &later))
			return leave_at_slot(unwinder, rule, first.slot, false);
	return leave_at_slot(unwinder, rule, later.slot, false);
}

/*
 * In the same way, glibc's rawmemchr for arm64 keeps its return address in x15, and has no frame.
 */
static enum step_result leave_by_scratch_link(struct unwinder *unwinder,
					      const struct unwind_rule *rule)
{
	unsigned base = rule->return_address.base;
	struct return_candidate candidate;
	uint64_t cfa;

	if (base >= UNWIND_REGISTERS || base == unwinder->arch->link ||
	    !(unwinder->interrupted_known >> base & 1) ||
	    step_find_cfa(unwinder, rule, &cfa) != EVALUATED || cfa != unwinder_sp(unwinder) ||
	    !examine(unwinder, unwinder->registers.values[base], 0, &candidate))
		return STEP_FAILED;
	unwinder->interrupted_known &= ~(1U << base);
	step_enter_caller(unwinder, &candidate.caller, 0, cfa);
	return STEP_TAKEN;
}

enum step_result fallback_apply_rule(struct unwinder *unwinder, const struct unwind_rule *rule)
{
	bool has_slot = rule->return_address.kind == LOCATION_AT_CFA;
	uint64_t cfa = 0;

	if (rule->return_address.kind == LOCATION_IS_REGISTER &&
	    !register_is_known(&unwinder->registers, rule->return_address.base))
		return leave_by_scratch_link(unwinder, rule);
	switch (step_find_cfa(unwinder, rule, &cfa)) {
	case EVALUATED:
		if (!unwinder->is_sp_inexact || rule->cfa.kind != LOCATION_IS_REGISTER ||
		    rule->cfa.base != unwinder->arch->sp)
			return step_leave_frame(unwinder, rule, cfa);
		return has_slot ? leave_with_inexact_sp(unwinder, rule, cfa) : STEP_FAILED;
	case EVALUATION_OFF_STACK:
		if (has_slot && !(rule->flags & RULE_DERIVED) &&
		    unwinder_sp(unwinder) - cfa <= RED_ZONE_BYTES)
			return leave_without_red_zone(unwinder, rule, cfa);
		return STEP_CUT;
	default:
		return has_slot ? leave_without_register(unwinder, rule) : STEP_FAILED;
	}
}

enum step_result fallback_correct_rule(struct unwinder *unwinder)
{
	const struct unwind_rule *rule = facts_derived_rule(unwinder->code, &unwinder->position);

	return rule && fallback_apply_rule(unwinder, rule) == STEP_TAKEN ? STEP_TAKEN : STEP_FAILED;
}

static enum step_result leave_stub(struct unwinder *unwinder)
{
	const struct arch *arch = unwinder->arch;
	struct unwind_rule rule = { .cfa = { .kind = LOCATION_IS_REGISTER, .base = arch->sp },
				    .return_address = { .kind = LOCATION_AT_CFA,
							.offset = -arch->word_bytes } };
	struct code_window window;

	if (!code_read_window(unwinder->code, unwinder->position.address, &window))
		return STEP_FAILED;
	if (arch->link != NO_REGISTER)
		rule.return_address =
			(struct location){ .kind = LOCATION_IS_REGISTER, .base = arch->link };
	return step_leave_frame(unwinder, &rule,
				unwinder_sp(unwinder) + arch->stub_frame_bytes(&window) +
					arch_call_bytes(arch));
}

static enum step_result leave_by_frame_record(struct unwinder *unwinder,
					      const struct return_candidate *in_record,
					      bool is_proved)
{
	uint64_t record = in_record->slot - word_bytes(unwinder);
	uint64_t fp;

	if (!stack_read(unwinder->copy, record, &fp))
		return STEP_FAILED;
	unwinder->registers.known = 0;
	step_enter_caller(unwinder, &in_record->caller, in_record->slot,
			  record + frame_record_bytes(unwinder));
	register_set(&unwinder->registers, unwinder->arch->fp, fp);
	step_doubt_sp(unwinder);
	unwinder->came_by_frame_pointer = true;
	unwinder->is_guess = !is_proved;
	return STEP_TAKEN;
}

/*
 * A function that has not set the frame pointer has its return address in the link register, or on
 * the stack below the record that the pointer still names. If neither place holds one, the record
 * is the function's own.
 */
static bool owns_frame_record(const struct unwinder *unwinder,
			      const struct return_candidate *in_record)
{
	struct return_candidate other;

	if (facts_frame_pointer_use(unwinder->code, &unwinder->position) == FRAME_POINTER_SET)
		return true;
	if (examine_link(unwinder, &other) && other.caller.address != in_record->caller.address)
		return false;
	if (in_record->slot - unwinder_sp(unwinder) > FARTHEST_SCAN_BYTES ||
	    scan(unwinder, unwinder_sp(unwinder), in_record->slot, &other))
		return false;
	/* That holds for this call in every sample, also in those with old words in the frame. */
	if (unwinder->position.is_return)
		facts_note_frame_record(unwinder->code, &unwinder->position);
	return true;
}

/* Finds a direct call whose target leads here, and builds a frame that ends just at that word. */
static enum step_result leave_by_direct_call(struct unwinder *unwinder)
{
	struct return_candidate candidate;
	uint64_t from = unwinder_sp(unwinder);
	bool is_in_link = examine_link(unwinder, &candidate);

	for (size_t tries = 0; tries < MOST_TRIED_CALLS; tries++) {
		if (!is_in_link && !scan_frame(unwinder, from, &candidate))
			break;
		from = is_in_link ? from : candidate.slot + word_bytes(unwinder);
		is_in_link = false;

		const struct unwind_rule *rule = facts_rule_if_called(
			unwinder->code, &candidate.caller, &unwinder->position);
		struct unwinder trial = *unwinder;

		if (rule && fallback_apply_rule(&trial, rule) == STEP_TAKEN && !trial.is_guess &&
		    trial.position.address == candidate.caller.address) {
			*unwinder = trial;
			return STEP_TAKEN;
		}
	}
	return STEP_FAILED;
}

static enum step_result guess_caller(struct unwinder *unwinder,
				     const struct return_candidate *candidate)
{
	step_enter_caller(unwinder, &candidate->caller, candidate->slot,
			  candidate->slot ? candidate->slot + word_bytes(unwinder)
					  : unwinder_sp(unwinder));
	if (candidate->slot)
		step_doubt_sp(unwinder);
	unwinder->is_guess = true;
	return STEP_TAKEN;
}

/* The return address of an interrupted function that has no frame, or has only pushed one word. */
static bool seems_frameless(const struct unwinder *unwinder, struct return_candidate *out)
{
	const struct code_site *site = &unwinder->position.site;
	uint64_t sp = unwinder_sp(unwinder);

	if (unwinder->position.is_return)
		return false;
	if (unwinder->arch->link == NO_REGISTER)
		return scan(unwinder, sp, sp + frame_record_bytes(unwinder), out) &&
		       out->slot != plausible_frame_record(unwinder) + word_bytes(unwinder);
	/* Once a function has made a call, the link register points back into it. */
	return examine_link(unwinder, out) &&
	       (out->check == CALL_CONFIRMED || out->caller.site.rule ||
		out->caller.site.object != site->object);
}

static enum step_result guess(struct unwinder *unwinder, const struct return_candidate *in_record)
{
	struct return_candidate candidate;

	if (seems_frameless(unwinder, &candidate))
		return guess_caller(unwinder, &candidate);
	if (in_record)
		return leave_by_frame_record(unwinder, in_record, false);
	/* Nothing ties generated code to its caller, so any old return address would fit. */
	if (unwinder->position.site.kind == CODE_FILE &&
	    scan_frame(unwinder, unwinder_sp(unwinder), &candidate))
		return guess_caller(unwinder, &candidate);
	return STEP_FAILED;
}

/* How a walk ends when nothing but the frame pointer is left. */
static enum step_result end_of_chain(const struct unwinder *unwinder)
{
	uint64_t fp = plausible_frame_record(unwinder);
	uint64_t word;

	if (unwinder->came_by_frame_pointer && !unwinder->registers.values[unwinder->arch->fp])
		return STEP_CHAIN_END;
	return !unwinder->copy->size ||
			       (fp && !stack_read(unwinder->copy, fp + word_bytes(unwinder), &word))
		       ? STEP_CUT
		       : STEP_FAILED;
}

enum step_result fallback_without_rule(struct unwinder *unwinder)
{
	if (unwinder->position.site.kind == CODE_PLT_STUB)
		return leave_stub(unwinder);

	const struct unwind_rule *rule = facts_derived_rule(unwinder->code, &unwinder->position);
	struct unwinder by_rule = *unwinder;
	enum step_result step = rule ? fallback_apply_rule(&by_rule, rule) : STEP_FAILED;

	if (step == STEP_ROOT || (step == STEP_TAKEN && !by_rule.is_guess)) {
		*unwinder = by_rule;
		return step;
	}

	uint64_t fp = plausible_frame_record(unwinder);
	struct return_candidate in_record;
	bool has_record = fp && examine_slot(unwinder, fp + word_bytes(unwinder), &in_record);

	/* Compiled code whose own rule fails has no plain frame, whatever the record looks like. */
	if (has_record && !(rule && unwinder->position.site.kind == CODE_FILE) &&
	    owns_frame_record(unwinder, &in_record))
		return leave_by_frame_record(unwinder, &in_record, true);
	if (leave_by_direct_call(unwinder) == STEP_TAKEN)
		return STEP_TAKEN;
	if (step != STEP_FAILED) {
		*unwinder = by_rule;
		return step;
	}
	step = end_of_chain(unwinder);
	if (step != STEP_FAILED && unwinder->came_by_frame_pointer)
		return step;
	return guess(unwinder, has_record ? &in_record : NULL) == STEP_TAKEN ? STEP_TAKEN : step;
}

enum step_result fallback_stack_switch(struct unwinder *unwinder)
{
	const struct unwind_rule *rule = unwinder->position.site.rule;
	uint64_t slot = plausible_frame_record(unwinder) + word_bytes(unwinder);
	struct return_candidate in_record;
	struct unwinder trial = *unwinder;

	if (register_is_known(&unwinder->registers, unwinder->arch->fp) &&
	    facts_frame_pointer_use(unwinder->code, &unwinder->position) == FRAME_POINTER_SET) {
		if (plausible_frame_record(unwinder) && examine_slot(unwinder, slot, &in_record))
			return leave_by_frame_record(unwinder, &in_record, true);
		return STEP_CUT;
	}

	/* Before and after the switch the rule holds, and then it finds a call of this function. */
	if (unwinder->position.is_return || !rule ||
	    fallback_apply_rule(&trial, rule) != STEP_TAKEN ||
	    facts_check_call(unwinder->code, &trial.position, &unwinder->position) !=
		    CALL_CONFIRMED)
		return STEP_CUT;
	*unwinder = trial;
	return STEP_TAKEN;
}
