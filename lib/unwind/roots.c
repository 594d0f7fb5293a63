#include "unwind/roots.h"

#include "unwind/derive.h"
#include "unwind/paths.h"

enum {
	LONGEST_START_BYTES = 256,
	LONGEST_CLONE_TAIL_BYTES = 48, /* from the system call to the end of the child's call */
	MOST_CLONE_TAIL_INSNS = 24,
	MOST_STRAIGHT_INSNS = 5,
	MOST_INSNS_TO_LINK = 2,
};

static bool clears_frame_pointer(const struct arch *arch, const struct insn *insn)
{
	const struct insn_effect *effect = insn->effects;

	return insn->effect_count && effect->kind == EFFECT_SET && effect->reg == arch->fp &&
	       effect->base == NO_REGISTER && !effect->offset;
}

bool root_is_program_start(struct code_source *code, uint64_t entry, uint64_t address,
			   bool is_return)
{
	uint64_t called = 0;
	bool is_start = false; /* a library's entry point may be that of any function */
	bool is_within = false;
	bool follows_call = false;
	struct insn insn;

	if (address - entry >= LONGEST_START_BYTES)
		return false;
	for (uint64_t at = entry;
	     at - entry < LONGEST_START_BYTES && at != called && code_decode(code, at, &insn);
	     at = insn_end(&insn)) {
		is_within |= address == (is_return ? insn_end(&insn) : at);
		is_start |= insn.flow == INSN_CALL || clears_frame_pointer(code->arch, &insn);
		if (insn.flow == INSN_CALL)
			called = insn.target;
		/* glibc calls abort after __libc_start_main, and other code follows. */
		if (insn_ends_block(&insn) || (is_within && is_start) ||
		    (follows_call && insn.flow == INSN_CALL))
			break;
		follows_call = insn.flow == INSN_CALL;
	}
	return is_within && is_start;
}

/* The first of the next few instructions that does more than go on to the next. */
static bool skip_straight_code(struct code_source *code, uint64_t address, struct insn *out)
{
	for (size_t i = 0; i < MOST_STRAIGHT_INSNS && code_decode(code, address, out); i++) {
		if (out->flow != INSN_NEXT)
			return true;
		address = insn_end(out);
	}
	return false;
}

static bool runs_into_syscall(struct code_source *code, uint64_t address)
{
	struct insn insn;

	return skip_straight_code(code, address, &insn) && insn.flow == INSN_SYSCALL;
}

/* musl's for ARM calls a `bx`, since not every processor has `blx`. */
static bool calls_through_register(struct code_source *code, const struct insn *insn)
{
	struct insn first;

	return insn->flow == INSN_CALL &&
	       (!insn->target || (code_decode(code, insn->target, &first) &&
				  first.flow == INSN_JUMP && !first.target));
}

/*
 * After clone, the child calls the thread's function through a register and then exits. Gives the
 * end of that call, or 0. The child of a fork returns instead.
 */
static uint64_t find_thread_call(struct code_source *code, uint64_t address)
{
	struct path_search search;
	const struct insn *insn = &search.insn;

	path_search_start(&search, code, address, 0, MOST_CLONE_TAIL_INSNS);
	while (path_search_next(&search)) {
		if (calls_through_register(code, insn) && runs_into_syscall(code, insn_end(insn)))
			return insn_end(insn);
		if (insn->flow == INSN_CALL || insn->flow == INSN_SYSCALL ||
		    insn->address - address > LONGEST_CLONE_TAIL_BYTES)
			path_search_abandon(&search);
	}
	return 0;
}

bool root_is_thread_start(struct code_source *code, uint64_t address, bool is_return)
{
	uint64_t return_address = address;
	struct insn insn;

	if (!is_return) {
		if (!skip_straight_code(code, address, &insn) || insn.flow != INSN_CALL)
			return false;
		return_address = insn_end(&insn);
	}
	if (!runs_into_syscall(code, return_address))
		return false;
	for (size_t back = 1; back <= LONGEST_CLONE_TAIL_BYTES; back++)
		if (code_decode(code, return_address - back, &insn) && insn.flow == INSN_SYSCALL &&
		    find_thread_call(code, insn_end(&insn)) == return_address)
			return true;
	return false;
}

bool root_may_be_new_thread(struct code_source *code, uint64_t address)
{
	return find_thread_call(code, address);
}

bool root_is_new_thread(struct code_source *code, const struct registers *registers)
{
	return code->arch->may_be_clone_child(registers) && find_thread_call(code, registers->pc);
}

/* makecontext leaves uc_link in a callee-saved register, which no function takes as an argument. */
static bool takes_callee_saved_input(struct code_source *code, uint64_t address)
{
	const struct insn_effect *effect;
	struct insn insn;

	for (size_t i = 0; i < MOST_INSNS_TO_LINK && code_decode(code, address, &insn); i++) {
		effect = insn.effects;
		if (insn.effect_count || insn.clobbered || insn.flow != INSN_NEXT)
			return insn.effect_count == 1 && effect->kind == EFFECT_SET &&
			       effect->base != NO_REGISTER && !effect->offset &&
			       code->arch->callee_saved >> effect->base & 1;
		address = insn_end(&insn);
	}
	return false;
}

bool root_is_coroutine_end(struct code_source *code, uint64_t return_address)
{
	return takes_callee_saved_input(code, return_address) ||
	       derive_never_returns(code, return_address);
}
