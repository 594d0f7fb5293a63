#include <elf.h>

#include "base/array.h"
#include "unwind/arch.h"

/* DWARF numbers, which unlike x86-64's are those of the encoding. */
// clang-format off
enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, IP = PC_REGISTER, NO = NO_REGISTER };
// clang-format on

enum {
	WORD_BYTES = 4,
	POP_EAX = 0x58,
	PUSH_VALUE = 0x68,
	JUMP = 0xe9,
	SYSCALL_BYTES = 7, /* mov $number, %eax; int $0x80 */
	SYSCALL_SIGRETURN = 119,
	SYSCALL_RT_SIGRETURN = 173,
};

static const uint8_t perf_order[] = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, IP };
static const uint8_t ptrace_order[] = { EBX, ECX, EDX, ESI, EDI, EBP, EAX, NO,
					NO,  NO,  NO,  NO,  IP,	 NO,  NO,  ESP };
static const uint8_t signal_order[] = { NO,  NO,  NO,  NO,  EDI, ESI, EBP, ESP,
					EBX, EDX, ECX, EAX, NO,	 NO,  IP };

static const uint8_t *here(const struct code_window *code)
{
	return code->bytes + CODE_WINDOW_BYTES;
}

/* A thread may be at either instruction, or in the kernel and so after both. */
static bool is_at_syscall(const uint8_t *at, uint8_t number)
{
	const uint8_t bytes[SYSCALL_BYTES] = { 0xb8, number, 0, 0, 0, 0xcd, 0x80 };

	return memmem(at - sizeof(bytes), 2 * sizeof(bytes), bytes, sizeof(bytes));
}

/* The trampoline of a handler without SA_SIGINFO first pops the signal's number. */
static bool is_before_pop(const uint8_t *at)
{
	return *at == POP_EAX && is_at_syscall(at + 1, SYSCALL_SIGRETURN);
}

static bool is_signal_return(const struct code_window *code)
{
	return is_before_pop(here(code)) || is_at_syscall(here(code), SYSCALL_SIGRETURN) ||
	       is_at_syscall(here(code), SYSCALL_RT_SIGRETURN);
}

static size_t find_signal_offset(const struct code_window *code, bool is_return)
{
	if (is_before_pop(here(code)))
		return WORD_BYTES;
	if (!is_return && is_at_syscall(here(code), SYSCALL_SIGRETURN))
		return 0;
	return arch_i386.signal_offset;
}

static bool follows_call(const struct code_window *code, uint64_t *target)
{
	bool is_call = arch_x86_64.follows_call(code, target);

	*target = (uint32_t)*target;
	return is_call && *target != code->address; /* that one only gets its own address */
}

/* Nothing but the result of the system call is left in the registers. */
static bool may_be_clone_child(const struct registers *registers)
{
	return false;
}

/* The table's first stub pushes the word at an address, or at an offset from %ebx. */
static bool pushes_pointer(const uint8_t *at)
{
	return at[0] == 0xff && (at[1] == 0x35 || at[1] == 0xb3);
}

static size_t stub_frame_bytes(const struct code_window *code)
{
	const uint8_t *at = here(code);

	if (pushes_pointer(at - 6))
		return 2 * WORD_BYTES;
	return pushes_pointer(at) || (at[0] == JUMP && at[-5] == PUSH_VALUE) ? WORD_BYTES : 0;
}

const struct arch arch_i386 = {
	.name = "i386",
	.other_names = "i[456]86",
	.elf_machine = EM_386,
	.word_bytes = WORD_BYTES,
	.call_alignment_bytes = 16,
	.sp = ESP,
	.fp = EBP,
	.link = NO_REGISTER,
	.callee_saved = 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
	.perf_mask = 0x1ff,
	.perf_order = { perf_order, COUNT_OF(perf_order) },
	.ptrace_order = { ptrace_order, COUNT_OF(ptrace_order), .is_32_bit = true },
	.signal_order = { signal_order, COUNT_OF(signal_order), .is_32_bit = true },
	.signal_offset = 160, /* three arguments, siginfo, and ucontext's flags, link and stack */
	.decode = i386_decode,
	.may_be_clone_child = may_be_clone_child,
	.is_signal_return = is_signal_return,
	.follows_call = follows_call,
	.stub_frame_bytes = stub_frame_bytes,
	.find_signal_offset = find_signal_offset,
};
