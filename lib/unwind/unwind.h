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
	uint64_t frame_pointer; /* the register's value in the last frame walked; 0 if unknown */
	uint64_t missing_slot;	/* of a cut stack: where the next return address lies, or 0 */
};

/* Whether the instruction before a return address is a call that can lead to a given callee. */
enum call_check {
	CALL_IMPOSSIBLE, /* it is no call, or it calls code that cannot get there */
	CALL_POSSIBLE,	 /* cannot tell: an indirect call, a PLT stub, or unreadable code */
	CALL_CONFIRMED,	 /* it calls that function, or one that jumps to it */
};

/* What the frame pointer register holds at a place in the code. */
enum frame_pointer_use {
	FRAME_POINTER_UNSET,   /* not this function's frame record: following it skips or invents */
	FRAME_POINTER_UNKNOWN, /* the code cannot be read or followed */
	FRAME_POINTER_SET,     /* this function's own record, which names its caller */
	/*
	 * The function has switched stacks and left the register as its caller set it, as Go's
	 * systemstack does. The chain is valid, but lacks that caller.
	 */
	FRAME_POINTER_INHERITED,
	FRAME_POINTER_ROOT, /* the function has no caller */
};

enum call_check unwind_check_call(const struct arch *arch, struct code_source *code,
				  const struct frame *caller, const struct frame *callee);
enum frame_pointer_use unwind_frame_pointer_use(const struct arch *arch, struct code_source *code,
						const struct frame *frame);

/* Adds frames to stack, at least one and at most up to LOG_DEEPEST_STACK, and sets its end. */
MUST_CHECK struct error *unwind(const struct arch *arch, struct code_source *code,
				const struct registers *registers, const struct stack_copy *copy,
				struct stack *stack);
