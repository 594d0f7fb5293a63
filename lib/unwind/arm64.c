#include <elf.h>

#include "base/array.h"
#include "unwind/arch.h"

enum {
	SYSCALL_NUMBER = 8,
	FP = 29,
	LR = 30,
	SP = 31,
	INSTRUCTION_BYTES = 4,
	SYSCALL_CLONE = 220,
	SYSCALL_CLONE3 = 435,
};

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC_0 0xd4000001
#define PUSH_X16_LR 0xa9bf7bf0
#define BR_X17 0xd61f0220

/* perf, ptrace and signal frames all have x0 to x30, sp and pc. */
static const uint8_t order[] = { 0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10,
				 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC_REGISTER };

static uint32_t instruction(const struct code_window *code, int index)
{
	return code_window_u32(code, index * INSTRUCTION_BYTES);
}

static bool is_signal_return(const struct code_window *code)
{
	for (int start = -2; start <= 0; start++)
		if (instruction(code, start) == MOV_X8_SIGRETURN &&
		    instruction(code, start + 1) == SVC_0)
			return true;
	return false;
}

static bool follows_call(const struct code_window *code, uint64_t *target)
{
	uint32_t call = instruction(code, -1);
	bool is_bl = (call & 0xfc000000) == 0x94000000;
	bool is_blr = (call & 0xfefff000) == 0xd63f0000; /* the authenticating forms too */

	*target = is_bl ? code->address - INSTRUCTION_BYTES + (uint64_t)((int32_t)(call << 6) >> 4)
			: 0;
	return code->address % INSTRUCTION_BYTES == 0 && (is_bl || is_blr);
}

static bool may_be_clone_child(const struct registers *registers)
{
	uint64_t number = registers->values[SYSCALL_NUMBER];

	return register_is_known(registers, 0) && register_is_known(registers, SYSCALL_NUMBER) &&
	       !registers->values[0] && (number == SYSCALL_CLONE || number == SYSCALL_CLONE3);
}

/* Only the table's first stub, which enters the loader, pushes anything. */
static size_t stub_frame_bytes(const struct code_window *code)
{
	for (int index = -1; index >= -5 && instruction(code, index) != BR_X17; index--)
		if (instruction(code, index) == PUSH_X16_LR)
			return 16;
	return 0;
}

const struct arch arch_arm64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.word_bytes = 8,
	.call_alignment_bytes = 16,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.callee_saved = 0x3ff80000, /* x19 to x29 */
	.address_bits = { 52, 48, 47, 42, 39, 36 },
	.perf_mask = (UINT64_C(1) << COUNT_OF(order)) - 1,
	.perf_order = { order, COUNT_OF(order) },
	.ptrace_order = { order, COUNT_OF(order) },
	.signal_order = { order, COUNT_OF(order) },
	.signal_offset = 312, /* siginfo, ucontext up to its mcontext, and the fault address */
	.decode = arm64_decode,
	.may_be_clone_child = may_be_clone_child,
	.is_signal_return = is_signal_return,
	.follows_call = follows_call,
	.stub_frame_bytes = stub_frame_bytes,
};
