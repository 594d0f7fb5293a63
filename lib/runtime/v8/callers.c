#include "runtime/v8/callers.h"

enum {
	FRAME_RECORD_BYTES = 2 * STACK_WORD_BYTES,
	MOST_INSTRUCTIONS_TO_JUMP = 12,
	MOST_FRAMELESS_INSTRUCTIONS = 24, /* in a row, in a prologue or an epilogue */
};

enum step_result v8_leave_frame(struct unwinder *unwinder)
{
	uint64_t fp = unwinder->registers.values[unwinder->arch->fp];
	uint64_t slot = fp + STACK_WORD_BYTES;
	uint64_t caller_fp, address;

	if (!register_is_known(&unwinder->registers, unwinder->arch->fp) || fp % STACK_WORD_BYTES ||
	    fp < unwinder_sp(unwinder) || !stack_read(unwinder->copy, fp, &caller_fp) ||
	    !stack_read(unwinder->copy, slot, &address))
		return STEP_DECLINED;

	struct code_position caller = step_locate_return(unwinder, address);

	if (caller.site.kind == CODE_UNMAPPED)
		return STEP_DECLINED;
	unwinder->registers.known = 0;
	step_enter_caller(unwinder, &caller, slot, fp + FRAME_RECORD_BYTES);
	register_set(&unwinder->registers, unwinder->arch->fp, caller_fp);
	step_doubt_sp(unwinder);
	unwinder->came_by_frame_pointer = true;
	return STEP_TAKEN;
}

/* Where a call has just left it: on top of the stack, or in the link register. */
static bool find_return_address(const struct unwinder *unwinder, struct code_position *out)
{
	unsigned link = unwinder->arch->link;
	uint64_t address;

	if (register_is_known(&unwinder->registers, link))
		address = unwinder->registers.values[link];
	else if (link != NO_REGISTER ||
		 !stack_read(unwinder->copy, unwinder_sp(unwinder), &address))
		return false;
	*out = step_locate_return(unwinder, address);
	return out->site.kind == CODE_GENERATED || out->site.kind == CODE_FILE;
}

bool v8_has_return_address_on_top(const struct unwinder *unwinder)
{
	struct code_position caller;

	return find_return_address(unwinder, &caller);
}

enum step_result v8_leave_without_frame(struct unwinder *unwinder)
{
	unsigned pushed = arch_call_bytes(unwinder->arch);
	uint64_t sp = unwinder_sp(unwinder);
	struct code_position caller;

	if (!find_return_address(unwinder, &caller))
		return STEP_DECLINED;
	step_enter_caller(unwinder, &caller, pushed ? sp : 0, sp + pushed);
	step_doubt_sp(unwinder);
	return STEP_TAKEN;
}

bool v8_is_about_to_jump(const struct unwinder *unwinder)
{
	uint64_t address = unwinder->position.address;
	struct insn insn;

	for (size_t count = 0; count < MOST_INSTRUCTIONS_TO_JUMP; count++) {
		if (!code_decode(unwinder->code, address, &insn))
			return false;
		if (insn_is_indirect_jump(&insn))
			return true;
		for (size_t i = 0; i < insn.effect_count; i++)
			if (insn.effects[i].reg == unwinder->arch->sp)
				return false;
		if (insn.flow != INSN_NEXT || insn.clobbered >> unwinder->arch->sp & 1)
			return false;
		address = insn_end(&insn);
	}
	return false;
}

bool v8_is_inside_frame(const struct unwinder *unwinder, uint64_t start, uint64_t size)
{
	uint64_t address = unwinder->position.address;
	unsigned fp = unwinder->arch->fp;
	struct insn insn;

	for (size_t count = 0; count < MOST_FRAMELESS_INSTRUCTIONS; count++) {
		if (address - start >= size || !code_decode(unwinder->code, address, &insn))
			return false;
		for (size_t i = 0; i < insn.effect_count; i++) {
			if (insn.effects[i].reg == fp)
				return false;
			if (insn.effects[i].base == fp)
				return true;
		}
		if (insn.flow == INSN_CALL)
			return true;
		if (insn.flow != INSN_JUMP && insn_ends_block(&insn))
			return false;
		address = insn.flow == INSN_JUMP ? insn.target : insn_end(&insn);
	}
	return true;
}
