/* One step of a walk, from a frame to its caller. For this folder, and for step hooks. */
#pragma once

#include "unwind/facts.h"

struct unwinder {
	const struct arch *arch;
	struct code_source *code;
	const struct stack_copy *copy;

	/* The current frame. */
	struct code_position position;
	struct registers registers;
	uint32_t interrupted_known; /* the registers of the last interrupted frame */
	uint64_t slot;		    /* where its address was found, or 0 */
	bool is_guess;
	bool is_sp_inexact; /* its stack pointer may be higher than the register says */
	bool came_by_frame_pointer;

	uint64_t missing_slot; /* as in struct stack */
};

/* Only STEP_TAKEN changes the current frame. */
enum step_result {
	STEP_TAKEN,
	STEP_ROOT,
	STEP_CUT,
	STEP_CHAIN_END, /* a chain of frame pointers ends in 0 */
	STEP_FAILED,
	STEP_DECLINED, /* by a step_hook: the unwinder is to take the step */
};

struct stack;

/*
 * A runtime's part in a walk. It is called for each frame, which is then the last in stack. It may
 * put other frames in the place of that one, and may take the step to the caller itself.
 */
struct step_hook {
	enum step_result (*step)(struct step_hook *hook, struct unwinder *unwinder,
				 struct stack *stack);
};

static inline uint64_t unwinder_sp(const struct unwinder *unwinder)
{
	return unwinder->registers.values[unwinder->arch->sp];
}

/* What a return address stands for, with any signature stripped. */
struct code_position step_locate_return(const struct unwinder *unwinder, uint64_t address);

/* Makes the caller the current frame. Callee-saved registers stay as they are. */
void step_enter_caller(struct unwinder *unwinder, const struct code_position *caller, uint64_t slot,
		       uint64_t sp);
/* Says that the step just taken gave only a lower bound for the caller's stack pointer. */
void step_doubt_sp(struct unwinder *unwinder);

/* The current frame's CFA by a rule. If that needs a word outside the copy, gives its address. */
enum evaluation step_find_cfa(const struct unwinder *unwinder, const struct unwind_rule *rule,
			      uint64_t *out);
/* Leaves the frame whose CFA this is. A derived rule must lead to a call that can have made it. */
enum step_result step_leave_frame(struct unwinder *unwinder, const struct unwind_rule *rule,
				  uint64_t cfa);
