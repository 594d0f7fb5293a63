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
	/* The 32-bit member of each family, and the 64-bit one. */
	static const struct arch *const families[][2] = { { &arch_arm, &arch_arm64 },
							  { &arch_i386, &arch_x86_64 } };

	if (!machine || !word_bytes || word_bytes == machine->word_bytes)
		return machine;
	for (size_t i = 0; i < COUNT_OF(families); i++)
		if (machine == families[i][0] || machine == families[i][1])
			return families[i][word_bytes == 8];
	return NULL;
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
