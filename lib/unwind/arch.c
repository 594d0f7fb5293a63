#include "unwind/arch.h"

#include "base/array.h"

static const struct arch *const architectures[] = { &arch_arm64, &arch_x86_64 };

const struct arch *arch_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (strcmp(architectures[i]->name, name) == 0)
			return architectures[i];
	return NULL;
}

const struct arch *arch_native(void)
{
#if defined(__x86_64__)
	return &arch_x86_64;
#elif defined(__aarch64__)
	return &arch_arm64;
#else
	return NULL;
#endif
}

void registers_load(const struct register_order *order, uint64_t mask, struct cursor *in,
		    struct registers *out)
{
	out->pc = 0;
	out->known = 0;
	for (size_t place = 0; place < order->count; place++) {
		if (!(mask >> place & 1))
			continue;

		uint64_t value = cursor_u64(in);

		if (order->numbers[place] == PC_REGISTER)
			out->pc = value;
		else if (order->numbers[place] != NO_REGISTER && !in->failed)
			register_set(out, order->numbers[place], value);
	}
}
