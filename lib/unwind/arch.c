#include "unwind/arch.h"

#include <fnmatch.h>

#include "base/array.h"

static const struct arch *const architectures[] = { &arch_arm, &arch_arm64, &arch_i386,
						    &arch_riscv64, &arch_x86_64 };

const struct arch *arch_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (strcmp(architectures[i]->name, name) == 0 ||
		    (architectures[i]->other_names &&
		     fnmatch(architectures[i]->other_names, name, 0) == 0))
			return architectures[i];
	return NULL;
}

const struct arch *arch_native(void)
{
#if __BYTE_ORDER != __LITTLE_ENDIAN
	return NULL;
#elif defined(__x86_64__)
	return &arch_x86_64;
#elif defined(__aarch64__)
	return &arch_arm64;
#elif defined(__arm__)
	return &arch_arm;
#elif defined(__i386__)
	return &arch_i386;
#elif defined(__riscv) && __riscv_xlen == 64
	return &arch_riscv64;
#else
	return NULL;
#endif
}

const struct arch *arch_of_process(const struct arch *machine, unsigned word_bytes)
{
	return machine && word_bytes && word_bytes != machine->word_bytes ? machine->other_width
									  : machine;
}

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

void registers_load(const struct register_order *order, uint64_t mask, struct cursor *in,
		    struct registers *out)
{
	out->pc = 0;
	out->known = 0;
	for (size_t place = 0; place < order->count; place++) {
		if (!(mask >> place & 1))
			continue;

		uint64_t value = order->is_32_bit ? cursor_u32(in) : cursor_u64(in);

		if (order->numbers[place] == PC_REGISTER)
			out->pc = value;
		else if (order->numbers[place] != NO_REGISTER && !in->failed)
			register_set(out, order->numbers[place], value);
	}
}
