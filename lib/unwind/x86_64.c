#include <elf.h>

#include "base/array.h"
#include "unwind/arch.h"
#include "unwind/x86_64.h"

enum {
	IP = PC_REGISTER,
	NO = NO_REGISTER
};

enum {
	CALL_DIRECT = 0xe8,
	CALL_INDIRECT = 0xff,
	PUSH_VALUE = 0x68
};

static const uint8_t perf_order[] = { AX, BX, CX, DX, SI, DI, BP,  SP,	IP,  NO,  NO,  NO,
				      NO, NO, NO, NO, R8, R9, R10, R11, R12, R13, R14, R15 };
static const uint8_t ptrace_order[] = { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8,
					AX,  CX,  DX,  SI,  DI, NO, IP,	 NO,  NO, SP };
static const uint8_t signal_order[] = { R8, R9, R10, R11, R12, R13, R14, R15, DI,
					SI, BP, BX,  DX,  AX,  CX,  SP,	 IP };

static const uint8_t *here(const struct code_window *code)
{
	return code->bytes + CODE_WINDOW_BYTES;
}

static bool is_signal_return(const struct code_window *code)
{
	/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
	static const uint8_t wide[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t narrow[] = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 };

	/* A thread may be at either instruction, or in the kernel and so after both. */
	return memmem(here(code) - sizeof(wide), 2 * sizeof(wide), wide, sizeof(wide)) ||
	       memmem(here(code) - sizeof(narrow), 2 * sizeof(narrow), narrow, sizeof(narrow));
}

/* The length of `call *OPERAND` at these bytes, or 0. */
static size_t indirect_call_length(const uint8_t *bytes)
{
	unsigned mode = bytes[1] >> 6;
	unsigned base = bytes[1] & 7;
	bool has_index = base == 4;

	if (bytes[0] != CALL_INDIRECT || (bytes[1] >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	if (has_index)
		base = bytes[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool follows_call(const struct code_window *code, uint64_t *target)
{
	struct cursor distance = cursor_over(here(code) - 4, 4);

	/* Other instructions often hold a byte E8, so an indirect call is the likelier reading. */
	*target = 0;
	for (size_t length = 2; length <= 7; length++)
		if (indirect_call_length(here(code) - length) == length)
			return true;
	if (here(code)[-5] != CALL_DIRECT)
		return false;
	*target = code->address + (uint64_t)(int32_t)cursor_u32(&distance);
	return true;
}

/* A system call leaves its return address in rcx, and the child's call is a few bytes further. */
static bool may_be_clone_child(const struct registers *registers)
{
	return register_is_known(registers, AX) && register_is_known(registers, CX) &&
	       !registers->values[AX] && registers->pc - registers->values[CX] < CODE_WINDOW_BYTES;
}

/*
 * A lazy stub pushes its number, and the table's first stub a pointer after it. With mold, the
 * first stub pushes the number, from %r11.
 */
static size_t stub_frame_bytes(const struct code_window *code)
{
	const uint8_t *at = here(code);
	bool is_before_pointer = at[0] == 0xff && at[1] == 0x35;
	bool is_after_pointer = at[-6] == 0xff && at[-5] == 0x35;
	bool is_before_jump = at[0] == 0xe9 || (at[0] == 0xf2 && at[1] == 0xe9);

	if (is_after_pointer)
		return 16;
	return is_before_pointer || (is_before_jump && at[-5] == PUSH_VALUE) ? 8 : 0;
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.word_bytes = 8,
	.call_alignment_bytes = 16,
	.sp = SP,
	.fp = BP,
	.link = NO_REGISTER,
	.callee_saved = 1 << BX | 1 << BP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
	.perf_mask = 0xff01ff,
	.perf_order = { perf_order, COUNT_OF(perf_order) },
	.ptrace_order = { ptrace_order, COUNT_OF(ptrace_order) },
	.signal_order = { signal_order, COUNT_OF(signal_order) },
	.signal_offset = 40, /* ucontext's flags, link and stack */
	.decode = x86_64_decode,
	.may_be_clone_child = may_be_clone_child,
	.is_signal_return = is_signal_return,
	.follows_call = follows_call,
	.stub_frame_bytes = stub_frame_bytes,
};
