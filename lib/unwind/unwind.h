/* From registers and stack bytes to frames. pmcprof-stacks(7) describes the methods. */
#pragma once

#include "base/array.h"
#include "log/records.h"
#include "unwind/facts.h"

struct frame {
	struct object *object;
	uint64_t offset;
	uint64_t address;
	uint64_t sp;
	uint64_t slot;	/* where on the stack the address was found, or 0 */
	uint32_t flags; /* LOG_FRAME_ */
};

/* A return address may be the first byte of the next function, so look up the call itself. */
static inline uint64_t frame_lookup(const struct frame *frame, uint64_t address_or_offset)
{
	return address_or_offset - (frame->flags & LOG_FRAME_RETURN ? 1 : 0);
}

/* Innermost first. */
struct stack {
	ARRAY_MEMBERS(struct frame);
	enum log_stack_end end;
	bool was_walked_in_kernel;
	uint64_t frame_pointer; /* the register's value in the last frame walked; 0 if unknown */
	uint64_t missing_slot;	/* of a cut stack: where the next return address lies, or 0 */
};

/*
 * Adds frames to stack, at least one and at most up to LOG_DEEPEST_STACK, and sets its end. Guessed
 * frames are kept only if they lead on to a root, and then the end is LOG_STACK_GUESSED.
 */
MUST_CHECK struct error *unwind(struct code_source *code, const struct registers *registers,
				const struct stack_copy *copy, struct stack *stack);

/* Of these frames, only the addresses and flags are read. */
enum call_check unwind_check_call(struct code_source *code, const struct frame *caller,
				  const struct frame *callee);
enum frame_pointer_use unwind_frame_pointer_use(struct code_source *code,
						const struct frame *frame);
