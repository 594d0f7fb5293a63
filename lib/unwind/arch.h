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

/* A layout of registers in memory: the DWARF number that each word holds. */
struct register_order {
	const uint8_t *numbers;
	size_t count;
	bool is_32_bit;
};

struct arch {
	const char *name;	 /* as uname -m gives it */
	const char *other_names; /* a wildcard, or NULL */
	uint16_t elf_machine;
	uint8_t word_bytes;
	uint8_t call_alignment_bytes; /* of the stack pointer */
	uint8_t sp;
	uint8_t fp;
	uint8_t link; /* holds the return address at a function's start, or NO_REGISTER */
	/* From the frame pointer to the caller's saved one, which the return address follows. */
	int8_t frame_record_offset;
	uint32_t callee_saved; /* a bit for each */
	/* With pointer authentication: the possible sizes of an address, largest first; then 0. */
	uint8_t address_bits[8];
	bool tables_may_omit_epilogues;
	/* A program's entry point may jump to C code and leave any value in the link register. */
	bool start_may_keep_link;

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

	/* These may be NULL. */
	/* Replaces signal_offset where there are two kinds of trampoline. If they lie back to back,
	 * an interrupted thread between them is taken to be in the system call of the first. */
	size_t (*find_signal_offset)(const struct code_window *code, bool is_return);
	bool (*is_thumb_code)(const struct code_window *code);
};

/* A bit for each register that has the same value after a call as before it. */
static inline uint32_t arch_kept_registers(const struct arch *arch)
{
	return arch->callee_saved | 1U << arch->sp;
}

/* What a call instruction pushes. */
static inline unsigned arch_call_bytes(const struct arch *arch)
{
	return arch->link == NO_REGISTER ? arch->word_bytes : 0;
}

/* Without THUMB_CODE. */
static inline uint64_t arch_plain_address(const struct arch *arch, uint64_t address)
{
	return arch->is_thumb_code ? address & ~THUMB_CODE : address;
}

/* The code that a return address or a function pointer stands for. */
static inline uint64_t arch_code_address(const struct arch *arch, uint64_t pointer)
{
	return arch->is_thumb_code && pointer & 1 ? (pointer - 1) | THUMB_CODE : pointer;
}

extern const struct arch arch_arm;
extern const struct arch arch_arm64;
extern const struct arch arch_i386;
extern const struct arch arch_riscv64;
extern const struct arch arch_x86_64;

/* NULL for an architecture that we cannot unwind. */
const struct arch *arch_find(const char *name);
/* That of this program, or NULL. */
const struct arch *arch_native(void);
/* That of a process with words of this size, or of 0 if unknown, on such a machine; or NULL. */
const struct arch *arch_of_process(const struct arch *machine, unsigned word_bytes);

/* The offsets count from the window's address, and stay within the window. */
uint32_t code_window_u32(const struct code_window *code, int offset);
bool code_window_decode(const struct arch *arch, const struct code_window *code, int offset,
			struct insn *out);
/* follows_call, for instructions of two and four bytes. */
bool code_window_follows_call(const struct arch *arch, const struct code_window *code,
			      uint64_t *target);

/* Takes a word from `in` for each place in order whose bit is set in mask. */
void registers_load(const struct register_order *order, uint64_t mask, struct cursor *in,
		    struct registers *out);
