/* A walk in progress. Private to this folder. */
#pragma once

#include "unwind/unwind.h"

struct walk {
	const struct arch *arch;
	struct code_source *code;
	const struct stack_copy *copy;

	/* The current frame. */
	struct registers registers;
	struct site site;
	uint64_t slot;
	uint64_t missing_slot;
	bool is_return; /* it has made a call; otherwise it was interrupted, at any instruction */
	bool is_guess;
	bool came_by_frame_pointer;
};

enum step {
	STEP_TAKEN,
	STEP_ROOT,
	STEP_CUT,
	STEP_CHAIN_END,
	STEP_FAILED,
};

/* Strips any signature from a return address, and gives what is there. */
const struct site *walk_locate_return(const struct walk *walk, uint64_t *address);

/* Makes the caller the current frame, if `address` is code. Other registers are not touched. */
enum step walk_return_to(struct walk *walk, uint64_t address, uint64_t slot, uint64_t sp);

/* Steps out of a frame that has no rule. */
enum step walk_without_rule(struct walk *walk);

/* Scans for the place of the current frame's return address. False if there is none in reach. */
bool walk_scan(const struct walk *walk, uint64_t *slot);
