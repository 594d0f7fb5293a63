/*
 * Python's frames without BPF. With -X perf, 3.12 and later call each function through a trampoline
 * of its own, and list those in a perf map.
 */
#pragma once

#include "runtime/runtime.h"

struct python_trampoline {
	uint64_t key; /* an address in it */
	struct managed_function function;
};

/* Those that have been met. All zeroes is none. */
struct python_trampolines {
	TABLE_MEMBERS(struct python_trampoline);
};

/* Takes the step out of a trampoline, which needs no right to read the process's code. */
MUST_CHECK struct error *python_trampolines_step(struct python_trampolines *trampolines,
						 struct runtime_process *process,
						 struct runtime_step *step);

/* Turns a stack's trampolines into Python frames, or else drops them. */
MUST_CHECK struct error *python_trampolines_replace(struct python_trampolines *trampolines,
						    struct runtime_process *process, bool drops,
						    struct stack *stack);
