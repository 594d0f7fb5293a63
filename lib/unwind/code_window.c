/* Reads the instructions of a struct code_window, for the files of the architectures. */
#include "unwind/arch.h"

static struct cursor window_from(const struct code_window *code, int offset)
{
	return cursor_over(code->bytes + CODE_WINDOW_BYTES + offset, CODE_WINDOW_BYTES - offset);
}

uint32_t code_window_u32(const struct code_window *code, int offset)
{
	struct cursor in = window_from(code, offset);

	return cursor_u32(&in);
}

bool code_window_decode(const struct arch *arch, const struct code_window *code, int offset,
			struct insn *out)
{
	*out = (struct insn){ .address = code->address + (uint64_t)offset };
	return arch->decode(window_from(code, offset), out);
}

bool code_window_follows_call(const struct arch *arch, const struct code_window *code,
			      uint64_t *target)
{
	struct insn call;

	/* A short call is indirect. That reading comes first, since it rules nothing out. */
	for (int length = 2; length <= 4; length += 2)
		if (code_window_decode(arch, code, -length, &call) && call.flow == INSN_CALL &&
		    call.length == length) {
			*target = call.target;
			return true;
		}
	*target = 0;
	return false;
}
