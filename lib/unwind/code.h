/* The code of a process, as the unwinder sees it. The unwinder does no I/O of its own. */
#pragma once

#include "base/error.h"
#include "unwind/arch.h"
#include "unwind/rule.h"

struct object;

enum code_kind {
	CODE_UNMAPPED,
	CODE_GENERATED, /* in no file: a JIT compiler's */
	CODE_FILE,
	CODE_PLT_STUB,	     /* without a rule */
	CODE_SWITCHES_STACK, /* a Go function that moves to another stack */
	CODE_SIGNAL_RETURN,
	CODE_ROOT,	     /* of a program or a thread: it has no caller */
	CODE_COROUTINE_ROOT, /* the same, but planted as a return address, as by makecontext */
	CODE_AFTER_NO_CALL,  /* so this cannot be a return address */
};

/* What is at an address. */
struct code_site {
	const struct unwind_rule *rule; /* from the object's tables, or NULL */
	struct object *object;
	uint64_t offset;  /* of the address, in the object */
	uint32_t version; /* changes when generated code is overwritten */
	enum code_kind kind;
};

/* A function's addresses. */
struct code_extent {
	uint64_t start; /* 0 if it is not known */
	uint64_t end;
	bool is_fragment; /* a cold part, which is jumped to with the frame already built */
};

struct code_source {
	const struct arch *arch;
	/*
	 * Valid until the next call. For a return address, the rule and the kind are those of the
	 * call before it.
	 */
	const struct code_site *(*locate)(struct code_source *code, uint64_t address,
					  bool is_return);
	/*
	 * The bytes from address on, valid until the next call: at least LONGEST_INSN_BYTES, unless
	 * the readable code ends sooner.
	 */
	struct cursor (*read)(struct code_source *code, uint64_t address);
	/* By unwind entry or by symbol. */
	struct code_extent (*find_function)(struct code_source *code, uint64_t address);

	struct code_facts *facts;
	struct error *error;	/* the first, from any of this; the owner takes it after each use */
	struct step_hook *hook; /* or NULL */
};

static inline void code_fail(struct code_source *code, struct error *error)
{
	code->error = error_first(code->error, error);
}

/* False if the code cannot be read, or is no instruction. */
bool code_decode(struct code_source *code, uint64_t address, struct insn *out);
/* False if the byte before the address and the one at it are both unreadable. */
bool code_read_window(struct code_source *code, uint64_t address, struct code_window *out);
