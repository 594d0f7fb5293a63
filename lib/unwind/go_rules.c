#include "unwind/go_rules.h"

#include "base/array.h"

static enum code_kind kind_of(const struct go_function *function)
{
	/*
	 * The last two leave a goroutine for good, and start again at the top of the system stack.
	 */
	static const char *const roots[] = { "runtime.mstart", "runtime.rt0_go", "runtime.mcall",
					     "runtime.morestack" };

	if (strcmp(function->name, "runtime.goexit") == 0)
		return CODE_COROUTINE_ROOT;
	for (size_t i = 0; i < COUNT_OF(roots); i++)
		if (strcmp(function->name, roots[i]) == 0)
			return CODE_ROOT;
	/* Go's tracebacks end at its signal handler, but a signal frame lies above that. */
	if (function->is_top_frame && strcmp(function->name, "runtime.sigtramp") != 0)
		return CODE_ROOT;
	return function->writes_sp ? CODE_SWITCHES_STACK : CODE_FILE;
}

/*
 * A frame holds the caller's frame pointer just below the return address. On arm64 both lie at the
 * low end, the frame pointer below the stack pointer where no copy has it; but every Go function
 * that calls has its own in that place, so the caller's follows from its stack pointer.
 */
static void describe_frame(const struct arch *arch, uint32_t frame_bytes, struct unwind_rule *rule)
{
	int64_t cfa_offset = (int64_t)frame_bytes + arch_call_bytes(arch);
	struct location fp = { .kind = LOCATION_AT_CFA, .offset = -2 * STACK_WORD_BYTES };

	rule->cfa = (struct location){ .kind = LOCATION_IS_REGISTER,
				       .base = arch->sp,
				       .offset = cfa_offset };
	rule->return_address =
		(struct location){ .kind = LOCATION_AT_CFA, .offset = -arch->word_bytes };
	if (arch->link != NO_REGISTER) {
		fp = (struct location){ .kind = LOCATION_IS_CFA, .offset = -STACK_WORD_BYTES };
		rule->return_address.offset = -cfa_offset;
		if (!frame_bytes)
			rule->return_address = (struct location){ .kind = LOCATION_IS_REGISTER,
								  .base = arch->link };
	}
	fp.number = arch->fp;
	rule->flags = 0;
	rule->saved[0] = fp;
	/* Elsewhere Go keeps no frame pointer. */
	rule->count = frame_bytes && (arch == &arch_x86_64 || arch == &arch_arm64);
}

bool go_find_rule(const struct arch *arch, const struct gopclntab *table, uint64_t address,
		  struct unwind_rule *rule, enum code_kind *kind)
{
	struct go_function function;
	uint32_t frame_bytes;

	if (!gopclntab_find(table, address, &function) ||
	    !gopclntab_sp_delta(table, &function, address, &frame_bytes))
		return false;
	describe_frame(arch, frame_bytes, rule);
	*kind = kind_of(&function);
	return true;
}
