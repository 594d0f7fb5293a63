#include "unwind/calls.h"

#include "unwind/paths.h"

static bool extent_holds(struct code_extent extent, uint64_t address)
{
	return extent.start && address >= extent.start && address < extent.end;
}

/* Follows the called function, and those that it jumps to. */
static enum call_check follow(struct code_source *code, uint64_t target, uint64_t callee,
			      bool is_return)
{
	struct code_extent wanted = code->find_function(code, callee - is_return);
	struct path_search search;
	const struct insn *insn = &search.insn;
	bool may_go_anywhere = false;

	if (extent_holds(wanted, target))
		return CALL_CONFIRMED;

	struct code_extent called = code->find_function(code, target);

	path_search_start(&search, code, target, 0, MOST_PATH_INSNS);
	while (path_search_next(&search)) {
		bool is_call = insn->flow == INSN_CALL;

		if ((is_return ? is_call && insn_end(insn) == callee : insn->address == callee) ||
		    (!is_call && extent_holds(wanted, insn->target)))
			return CALL_CONFIRMED;
		may_go_anywhere |= insn_is_indirect_jump(insn);
		if (is_call && insn_end(insn) == called.end) /* it never returns */
			path_search_abandon(&search);
	}

	/* An exception handler is jumped to by no instruction, and often lies in a cold part. */
	return may_go_anywhere || search.is_incomplete || wanted.is_fragment ? CALL_POSSIBLE
									     : CALL_IMPOSSIBLE;
}

enum call_check call_check(struct code_source *code, uint64_t return_address, uint64_t callee,
			   bool is_return)
{
	struct code_window window;
	uint64_t target;

	if (!code_read_window(code, return_address, &window))
		return CALL_POSSIBLE;
	if (!code->arch->follows_call(&window, &target))
		return CALL_IMPOSSIBLE;
	return target ? follow(code, target, callee, is_return) : CALL_POSSIBLE;
}

uint64_t call_target(struct code_source *code, uint64_t return_address)
{
	struct code_window window;
	uint64_t target = 0;

	if (code_read_window(code, return_address, &window))
		code->arch->follows_call(&window, &target);
	return target;
}
