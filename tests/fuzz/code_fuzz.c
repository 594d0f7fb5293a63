/*
 * The input: a byte that chooses the architecture and the kind of address, two offsets, and machine
 * code. It goes through the decoders and all that follows paths through instructions.
 */
#include "../unwind/made_up_code.h"
#include "unwind/derive.h"
#include "unwind/roots.h"

enum {
	TEXT = 0x10000
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	uint8_t choice = cursor_u8(&in);
	const struct arch *arch = made_up_arch(choice);
	uint64_t text = TEXT | (arch == &arch_arm && choice & 1 ? THUMB_CODE : 0);
	bool is_return = choice & 2;
	bool is_generated = choice & 4;
	uint64_t address = text + cursor_u8(&in);
	uint64_t other = text + cursor_u8(&in);
	struct made_up_code made_up = { { arch, made_up_locate, made_up_read,
					  made_up_find_function },
					.start = TEXT,
					.end = TEXT + in.left,
					.text = in };
	struct code_source *code = &made_up.source;
	struct unwind_rule rule;
	struct insn insn;

	for (size_t at = 0; at < in.left; at++)
		if (code_decode(code, text + at, &insn) &&
		    (!insn.length || insn.length >= LONGEST_INSN_BYTES ||
		     insn.length > in.left - at || insn.effect_count > MOST_INSN_EFFECTS))
			abort();
	if (derive_rule(code, address, is_return, is_generated, &rule) &&
	    rule.count > (uint32_t)__builtin_popcount(arch->callee_saved))
		abort();
	derive_rule_from_entry(code, other, address, is_return, &rule);
	derive_frame_pointer_fate(code, address, is_return, is_generated);
	if (arch->link != NO_REGISTER)
		derive_is_in_body(code, address, arch->fp);
	call_check(code, other, address, is_return);
	root_is_program_start(code, other, address, is_return);
	root_is_thread_start(code, address, is_return);
	root_is_coroutine_end(code, address);
	return 0;
}
