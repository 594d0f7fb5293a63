#include "unwind/arm.h"

#include <elf.h>

#include "base/array.h"

enum {
	NO = NO_REGISTER,
	SYSCALL_NUMBER = 7,
	SYSCALL_SIGRETURN = 119,
	SYSCALL_CLONE = 120,
	SYSCALL_RT_SIGRETURN = 173,
	SYSCALL_CLONE3 = 435,

	UCONTEXT_LEAD_BYTES = 32, /* its flags, link and stack, and three words about the fault */
	SIGINFO_BYTES = 128,
	LONGEST_TRAMPOLINE_BYTES = 8,
};

#define PUSH_LR 0xe52de004

/*
 * An arm64 kernel gives r0 to r15 first too, but before Linux 5.8 it has pc only in its own place.
 */
static const uint8_t order[] = { 0,  1,	 2,  3,	 4,	      5,  6,  7,  8,  9,  10,
				 11, 12, 13, 14, PC_REGISTER, NO, NO, NO, NO, NO, NO,
				 NO, NO, NO, NO, NO,	      NO, NO, NO, NO, NO, PC_REGISTER };

static bool decode(struct cursor code, struct insn *insn)
{
	insn->return_register = ARM_LR;

	bool is_valid =
		(insn->address & THUMB_CODE ? arm_thumb_decode : arm_a32_decode)(code, insn);

	if (insn->flow == INSN_SYSCALL)
		arm_clobber(insn, 0);
	return is_valid;
}

/* The address is at `mov r7, #number; svc 0`, between the two, or in the kernel and so after. */
static bool is_at_syscall(const struct code_window *code, int32_t number)
{
	struct insn move, call;

	for (int start = 0; start >= -LONGEST_TRAMPOLINE_BYTES; start -= 2)
		if (code_window_decode(&arch_arm, code, start, &move) && move.effect_count == 1 &&
		    move.effects->kind == EFFECT_SET && move.effects->reg == SYSCALL_NUMBER &&
		    move.effects->base == NO_REGISTER && move.effects->offset == number &&
		    code_window_decode(&arch_arm, code, start + move.length, &call) &&
		    call.flow == INSN_SYSCALL && insn_end(&call) >= code->address)
			return true;
	return false;
}

static bool is_signal_return(const struct code_window *code)
{
	return is_at_syscall(code, SYSCALL_SIGRETURN) || is_at_syscall(code, SYSCALL_RT_SIGRETURN);
}

static size_t find_signal_offset(const struct code_window *code, bool is_return)
{
	struct insn first;

	if (is_return && code_window_decode(&arch_arm, code, 0, &first) &&
	    first.effect_count == 1 && first.effects->offset == SYSCALL_RT_SIGRETURN)
		return arch_arm.signal_offset;
	return is_at_syscall(code, SYSCALL_SIGRETURN) ? UCONTEXT_LEAD_BYTES
						      : arch_arm.signal_offset;
}

static bool follows_call(const struct code_window *code, uint64_t *target)
{
	return code_window_follows_call(&arch_arm, code, target);
}

static bool may_be_clone_child(const struct registers *registers)
{
	uint64_t number = registers->values[SYSCALL_NUMBER];

	return register_is_known(registers, 0) && register_is_known(registers, SYSCALL_NUMBER) &&
	       !registers->values[0] && (number == SYSCALL_CLONE || number == SYSCALL_CLONE3);
}

/* Only the table's first stub, which enters the loader, pushes anything: lr. */
static size_t stub_frame_bytes(const struct code_window *code)
{
	for (int index = -1; index >= -3; index--)
		if (code_window_u32(code, index * ARM_WORD_BYTES) == PUSH_LR)
			return ARM_WORD_BYTES;
	return 0;
}

const struct arch arch_arm = {
	.name = "arm",
	.other_names = "armv*l",
	.elf_machine = EM_ARM,
	.word_bytes = ARM_WORD_BYTES,
	.call_alignment_bytes = 8,
	.sp = ARM_SP,
	.fp = ARM_FP,
	.link = ARM_LR,
	.frame_record_offset = -ARM_WORD_BYTES, /* gcc's, in ARM code; Thumb code has no record */
	.callee_saved = 0x0ff0,			/* r4 to r11 */
	.tables_may_omit_epilogues = true,
	.perf_mask = 0xffff,
	.perf_order = { order, COUNT_OF(order) },
	.ptrace_order = { order, ARM_PC + 1, .is_32_bit = true },
	.signal_order = { order, ARM_PC + 1, .is_32_bit = true },
	.signal_offset = SIGINFO_BYTES + UCONTEXT_LEAD_BYTES,
	.decode = decode,
	.may_be_clone_child = may_be_clone_child,
	.is_signal_return = is_signal_return,
	.follows_call = follows_call,
	.stub_frame_bytes = stub_frame_bytes,
	.find_signal_offset = find_signal_offset,
	.is_thumb_code = arm_is_thumb_code,
};
