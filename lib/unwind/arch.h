/* All that differs between architectures. A new one is a file here and a row in arch.c. */
#pragma once

#include "unwind/machine.h"

enum {
	NO_REGISTER = 0xff,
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
	/* Sizes of address space, largest first, where the bits above may be a signature; then 0.
	 */
	uint8_t address_bits[8];

	uint64_t perf_mask;		    /* for sample_regs_user */
	struct register_order perf_order;   /* by bit of that mask */
	struct register_order ptrace_order; /* NT_PRSTATUS */
	struct register_order signal_order; /* as the kernel saves them for a handler */
	size_t signal_offset;		    /* of those, from sp at the return trampoline */

	bool (*is_signal_return)(const struct code_window *code);
	/* A call ends at the address. Its target is 0 unless the instruction holds it. */
	bool (*follows_call)(const struct code_window *code, uint64_t *target);
	/* The instruction at the address runs only while the function has no frame. */
	bool (*is_frameless)(const struct code_window *code);
	/* The bytes that the PLT code before the address has pushed. */
	size_t (*stub_frame_bytes)(const struct code_window *code);
};

extern const struct arch arch_arm64;
extern const struct arch arch_x86_64;

/* NULL for an architecture that we cannot unwind. */
const struct arch *arch_find(const char *name);
/* That of this program, or NULL. */
const struct arch *arch_native(void);

/* Takes eight bytes from `in` for each place in order whose bit is set in mask. */
void registers_load(const struct register_order *order, uint64_t mask, struct cursor *in,
		    struct registers *out);
