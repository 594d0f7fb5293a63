/*
 * All that differs between architectures. A new one is a row in arch.c and two files: one for its
 * registers and conventions, and one that decodes its instructions.
 */
#pragma once

#include "unwind/insn.h"

enum {
	PC_REGISTER = 0xfe,
	CODE_WINDOW_BYTES = 32,
};

/* The instructions on both sides of an address; zeroes where there are none. */
struct code_window {
	uint64_t address;
	uint8_t bytes[2 * CODE_WINDOW_BYTES]; /* the address is in the middle */
};

/* A layout of registers in memory: the DWARF number that each eight bytes hold. */
struct register_order {
	const uint8_t *numbers;
	size_t count;
};

struct arch {
	const char *name; /* as uname -m gives it */
	uint16_t elf_machine;
	uint8_t sp;
	uint8_t fp;
	uint8_t link;	       /* holds the return address at a function's start, or NO_REGISTER */
	uint32_t callee_saved; /* a bit for each */
	/* With pointer authentication: the possible sizes of an address, largest first; then 0. */
	uint8_t address_bits[8];

	uint64_t perf_mask;		    /* for sample_regs_user */
	struct register_order perf_order;   /* by bit of that mask */
	struct register_order ptrace_order; /* NT_PRSTATUS */
	struct register_order signal_order; /* as the kernel saves them for a handler */
	size_t signal_offset;		    /* of those, from sp at the return trampoline */

	bool (*decode)(struct cursor code, struct insn *insn);
	/* The registers are as clone(2) leaves them in the child. It is asked for every sample. */
	bool (*may_be_clone_child)(const struct registers *registers);
	/* The address is in the trampoline that calls rt_sigreturn. */
	bool (*is_signal_return)(const struct code_window *code);
	/* A call ends at the address. Its target is 0 unless the instruction holds it. */
	bool (*follows_call)(const struct code_window *code, uint64_t *target);
	/* The bytes that the PLT code before the address has pushed. */
	size_t (*stub_frame_bytes)(const struct code_window *code);
};

/* A bit for each register that has the same value after a call as before it. */
static inline uint32_t arch_kept_registers(const struct arch *arch)
{
	return arch->callee_saved | 1U << arch->sp;
}

/* What a call instruction pushes. */
static inline unsigned arch_call_bytes(const struct arch *arch)
{
	return arch->link == NO_REGISTER ? STACK_WORD_BYTES : 0;
}

extern const struct arch arch_arm64;
extern const struct arch arch_x86_64;

/* NULL for an architecture that we cannot unwind. */
const struct arch *arch_find(const char *name);
/* That of this program, or NULL. */
const struct arch *arch_native(void);

/* Takes eight bytes from `in` for each place in order whose bit is set in mask. */
void registers_load(const struct register_order *order, uint64_t mask, struct cursor *in,
		    struct registers *out);
