/* Recognises V8's frames during the walk of a stack copy, and names them. */
#pragma once

#include "runtime/v8/code.h"

/* Where V8 keeps these while a function runs or is called, by DWARF number. */
struct v8_registers {
	const char *arch;
	uint8_t closure, bytecode, bytecode_offset;
};

/* NULL for an architecture that has no row. */
const struct v8_registers *v8_registers_of(const struct arch *arch);

enum v8_builtin_kind {
	V8_BUILTIN_UNKNOWN, /* it has no symbol */
	/* It serves a function of the program, and calls only from a frame. */
	V8_BUILTIN_INTERPRETER,
	V8_BUILTIN_CALL, /* it passes a call on, with a jump */
	V8_BUILTIN_OTHER,
};

struct v8_builtin {
	uint64_t key; /* an offset in the runtime's file */
	enum v8_builtin_kind kind;
	const char *name; /* or NULL */
};

struct v8_walk {
	struct v8_heap heap;
	struct v8_codes codes;
	const struct v8_registers *registers;
	TABLE(struct v8_builtin) builtins;

	/* Of the walk in progress. */
	uint64_t builtin_fp; /* the frame pointer, if the last frame was a builtin's; else 0 */
	uint64_t live_fp, live_closure, live_bytecode, live_offset; /* the sampled registers */
};

MUST_CHECK struct error *v8_walk_create(struct runtime_process *process,
					const struct v8_layout *layout,
					const struct v8_registers *registers, struct v8_walk **out);
void v8_walk_destroy(struct v8_walk *walk);

MUST_CHECK struct error *v8_walk_step(struct v8_walk *walk, struct runtime_step *step);
