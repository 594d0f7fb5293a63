/* From registers and stack bytes to frames. All that it knows of the process, it asks for. */
#pragma once

#include "base/array.h"
#include "log/records.h"
#include "unwind/arch.h"
#include "unwind/rule.h"

struct object;

enum site_kind {
	SITE_UNMAPPED,
	SITE_GENERATED, /* code in no file */
	SITE_FILE,
	/* Only for code without a rule: */
	SITE_ENTRY, /* where the kernel starts a program */
	SITE_STUB,  /* in a PLT */
	SITE_SIGNAL_RETURN,
};

/* What is at an address. */
struct site {
	const struct rule *rule; /* or NULL */
	struct object *object;
	uint64_t offset; /* of the address, in the object */
	enum site_kind kind;
};

struct code_source {
	/* For a return address, the rule and the kind are those of the call before it. */
	const struct site *(*locate)(struct code_source *source, uint64_t address, bool is_return);
	/* Fills in the bytes around code->address; false if they are in no file. */
	bool (*read)(struct code_source *source, struct code_window *code);
};

struct frame {
	struct object *object;
	uint64_t offset;
	uint64_t address;
	uint64_t sp;
	uint64_t slot;	 /* where on the stack the address was found, or 0 */
	uint32_t digest; /* of the registers that the frame keeps across its call */
	uint32_t flags;	 /* LOG_FRAME_ */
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
};

/* Adds frames to stack, at least one and at most up to LOG_DEEPEST_STACK, and sets its end. */
MUST_CHECK struct error *unwind(const struct arch *arch, struct code_source *code,
				const struct registers *registers, const struct stack_copy *copy,
				struct stack *stack);
