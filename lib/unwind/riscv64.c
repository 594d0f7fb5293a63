#include <elf.h>

#include "base/array.h"
#include "unwind/arch.h"

enum {
	RA = 1,
	SP = 2,
	FP = 8,
	A0 = 10,
	SYSCALL_NUMBER = 17,
	SYSCALL_CLONE = 220,
	SYSCALL_CLONE3 = 435,
};

#define LI_A7_SIGRETURN 0x08b00893
#define ECALL 0x00000073

/* perf, ptrace and signal frames all have pc in the place of x0. */
static const uint8_t order[] = { PC_REGISTER, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				 11,	      12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				 22,	      23, 24, 25, 26, 27, 28, 29, 30, 31 };

static bool is_signal_return(const struct code_window *code)
{
	for (int start = -8; start <= 0; start += 4)
		if (code_window_u32(code, start) == LI_A7_SIGRETURN &&
		    code_window_u32(code, start + 4) == ECALL)
			return true;
	return false;
}

static bool follows_call(const struct code_window *code, uint64_t *target)
{
	struct insn pair;

	if (!code_window_follows_call(&arch_riscv64, code, target))
		return false;
	if (!*target && code_window_decode(&arch_riscv64, code, -8, &pair) &&
	    pair.flow == INSN_NEXT)
		*target = pair.target;
	return true;
}

static bool may_be_clone_child(const struct registers *registers)
{
	uint64_t number = registers->values[SYSCALL_NUMBER];

	return register_is_known(registers, A0) && register_is_known(registers, SYSCALL_NUMBER) &&
	       !registers->values[A0] && (number == SYSCALL_CLONE || number == SYSCALL_CLONE3);
}

static size_t stub_frame_bytes(const struct code_window *code)
{
	return 0;
}

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.elf_machine = EM_RISCV,
	.word_bytes = 8,
	.call_alignment_bytes = 16,
	.sp = SP,
	.fp = FP,
	.link = RA,
	.frame_record_offset = -16,
	.callee_saved = 0x0ffc0300, /* s0 to s11 */
	.tables_may_omit_epilogues = true,
	.start_may_keep_link = true,
	.perf_mask = UINT32_MAX,
	.perf_order = { order, COUNT_OF(order) },
	.ptrace_order = { order, COUNT_OF(order) },
	.signal_order = { order, COUNT_OF(order) },
	.signal_offset = 304, /* siginfo, and ucontext up to its mcontext */
	.decode = riscv64_decode,
	.may_be_clone_child = may_be_clone_child,
	.is_signal_return = is_signal_return,
	.follows_call = follows_call,
	.stub_frame_bytes = stub_frame_bytes,
};
