#include "unwind/step.h"

struct code_position step_locate_return(const struct unwinder *unwinder, uint64_t address)
{
	struct code_source *code = unwinder->code;

	address = arch_code_address(unwinder->arch, address);

	const struct code_site *site = code->locate(code, address, true);

	for (const uint8_t *bits = unwinder->arch->address_bits;
	     site->kind == CODE_UNMAPPED && *bits; bits++)
		if (address >> *bits) {
			address &= (UINT64_C(1) << *bits) - 1;
			site = code->locate(code, address, true);
		}
	return (struct code_position){ address, true, *site };
}

void step_enter_caller(struct unwinder *unwinder, const struct code_position *caller, uint64_t slot,
		       uint64_t sp)
{
	unwinder->position = *caller;
	unwinder->slot = slot;
	unwinder->is_guess = unwinder->is_sp_inexact = unwinder->came_by_frame_pointer = false;
	unwinder->registers.pc = arch_plain_address(unwinder->arch, caller->address);
	unwinder->registers.known &= unwinder->arch->callee_saved;
	register_set(&unwinder->registers, unwinder->arch->sp, sp);
}

/*
 * On arm64 a frame record may lie anywhere in its frame. On x86 it is at the top, and only callees
 * of generated code move or pop their arguments.
 */
void step_doubt_sp(struct unwinder *unwinder)
{
	unwinder->is_sp_inexact = unwinder->arch->link != NO_REGISTER ||
				  unwinder->position.site.kind == CODE_GENERATED;
}

/* Gives the value, or for the LOCATION_AT kinds its address. */
static inline enum evaluation evaluate(const struct unwinder *unwinder,
				       const struct location *location, const uint64_t *cfa,
				       uint64_t *out)
{
	switch (location->kind) {
	case LOCATION_AT_CFA:
	case LOCATION_IS_CFA:
		*out = cfa ? *cfa + location->offset : 0;
		return EVALUATED;
	case LOCATION_AT_REGISTER:
	case LOCATION_IS_REGISTER:
		if (!register_is_known(&unwinder->registers, location->base))
			return EVALUATION_FAILED;
		*out = unwinder->registers.values[location->base] + location->offset;
		return EVALUATED;
	case LOCATION_AT_EXPRESSION:
	case LOCATION_IS_EXPRESSION:
		return expression_evaluate(location, &unwinder->registers, unwinder->copy, cfa,
					   out);
	default:
		return EVALUATION_FAILED;
	}
}

static bool is_in_memory(const struct location *location)
{
	return location->kind == LOCATION_AT_CFA || location->kind == LOCATION_AT_REGISTER ||
	       location->kind == LOCATION_AT_EXPRESSION;
}

static bool read_location(const struct unwinder *unwinder, const struct location *location,
			  uint64_t address, uint64_t *out)
{
	if (!stack_read(unwinder->copy, address, out))
		return false;
	*out += location->kind == LOCATION_AT_REGISTER ? location->addend : 0;
	return true;
}

enum evaluation step_find_cfa(const struct unwinder *unwinder, const struct unwind_rule *rule,
			      uint64_t *out)
{
	enum evaluation result = evaluate(unwinder, &rule->cfa, NULL, out);
	uint64_t cfa;

	if (result != EVALUATED || rule->cfa.kind != LOCATION_AT_REGISTER)
		return result;
	if (!read_location(unwinder, &rule->cfa, *out, &cfa))
		return EVALUATION_OFF_STACK;
	*out = cfa;
	return EVALUATED;
}

/* False, with nothing changed, if the copy ends below one of them. */
static inline bool restore_registers(const struct unwinder *unwinder,
				     const struct unwind_rule *rule, uint64_t cfa,
				     struct registers *registers)
{
	uint64_t values[UNWIND_REGISTERS];
	uint32_t known = registers->known;

	for (size_t i = 0; i < rule->count; i++) {
		const struct location *saved = &rule->saved[i];
		uint32_t bit = 1U << saved->number;

		values[i] = 0;
		if (evaluate(unwinder, saved, &cfa, &values[i]) != EVALUATED) {
			known &= ~bit;
		} else if (is_in_memory(saved) &&
			   (values[i] < unwinder_sp(unwinder) || values[i] >= cfa)) {
			/*
			 * Compilers leave a rule in place after the epilogue has popped its value.
			 */
			values[i] = registers->values[saved->number];
			known &= rule->flags & RULE_DERIVED ? ~bit : UINT32_MAX;
		} else if (!is_in_memory(saved) ||
			   read_location(unwinder, saved, values[i], &values[i])) {
			known |= bit;
		} else {
			return false;
		}
	}
	for (size_t i = 0; i < rule->count; i++)
		registers->values[rule->saved[i].number] = values[i];
	registers->known = known;
	return true;
}

/* The ABIs let a thread's first frame say so by a return address and a frame pointer of 0. */
static enum step_result leave_to_zero(const struct unwinder *unwinder,
				      const struct unwind_rule *rule, uint64_t cfa)
{
	struct registers registers = unwinder->registers;
	unsigned fp = unwinder->arch->fp;

	if (!restore_registers(unwinder, rule, cfa, &registers))
		return STEP_CUT;
	return register_is_known(&registers, fp) && !registers.values[fp] &&
			       !(rule->flags & RULE_UNCERTAIN)
		       ? STEP_ROOT
		       : STEP_FAILED;
}

/* Whether argc and argv lie at the address, as the kernel lays them out for a new program. */
static bool holds_program_arguments(const struct unwinder *unwinder, uint64_t address)
{
	enum {
		MOST_ARGUMENTS = 1 << 20,
		CHECKED_ARGUMENTS = 16,
		LEAST_AUXV_BYTES = 256,
		MOST_ARGUMENT_BYTES = 8 << 20,
	};
	uint64_t below = address + LEAST_AUXV_BYTES;
	uint64_t count, pointer;

	if (!stack_read(unwinder->copy, address, &count) || !count || count > MOST_ARGUMENTS)
		return false;
	for (uint64_t i = 0; i <= count && i < CHECKED_ARGUMENTS; i++, below = pointer)
		if (!stack_read(unwinder->copy, address + (i + 1) * unwinder->arch->word_bytes,
				&pointer) ||
		    (i == count ? pointer != 0 : pointer - below - 1 > MOST_ARGUMENT_BYTES))
			return false;
	return true;
}

static bool is_root(const struct code_site *site)
{
	return site->kind == CODE_ROOT ||
	       (site->rule && site->rule->return_address.kind == LOCATION_UNDEFINED);
}

enum step_result step_leave_frame(struct unwinder *unwinder, const struct unwind_rule *rule,
				  uint64_t cfa)
{
	uint64_t sp = unwinder_sp(unwinder);
	enum call_check check = CALL_CONFIRMED;
	uint64_t address;
	uint64_t slot = 0;

	/*
	 * Every frame that made a call has taken some stack, so a walk cannot go round in circles.
	 */
	if (cfa < sp || (cfa == sp && unwinder->position.is_return) ||
	    evaluate(unwinder, &rule->return_address, &cfa, &address) != EVALUATED)
		return STEP_FAILED;
	if (is_in_memory(&rule->return_address)) {
		slot = address;
		if (!read_location(unwinder, &rule->return_address, slot, &address)) {
			unwinder->missing_slot = slot;
			return STEP_CUT;
		}
	}

	struct code_position caller = step_locate_return(unwinder, address);

	if (unwinder->arch->start_may_keep_link && !(rule->flags & RULE_UNCERTAIN) &&
	    !is_root(&caller.site) && holds_program_arguments(unwinder, cfa) &&
	    facts_check_call(unwinder->code, &caller, &unwinder->position) != CALL_CONFIRMED)
		return STEP_ROOT;
	if (!address)
		return leave_to_zero(unwinder, rule, cfa);
	if (caller.site.kind == CODE_UNMAPPED || caller.site.kind == CODE_AFTER_NO_CALL)
		return STEP_FAILED;
	/* No call in generated code can be ruled out, so that check would only cost time. */
	if (rule->flags & (RULE_DERIVED | RULE_AT_CALLS) &&
	    (caller.site.kind != CODE_GENERATED || rule->flags & RULE_UNCERTAIN))
		check = facts_check_call(unwinder->code, &caller, &unwinder->position);
	if (check == CALL_IMPOSSIBLE)
		return STEP_FAILED;
	if (!restore_registers(unwinder, rule, cfa, &unwinder->registers))
		return STEP_CUT;

	/* glibc 2.36's _dl_runtime_resolve on arm64 leaves what the PLT pushed out of its CFA. */
	if (rule->return_address.kind == LOCATION_AT_CFA && slot >= cfa)
		cfa = slot + unwinder->arch->word_bytes;
	step_enter_caller(unwinder, &caller, slot, cfa);
	unwinder->is_guess = rule->flags & RULE_UNCERTAIN && check != CALL_CONFIRMED;
	if (rule->flags & RULE_POPS_ARGUMENTS)
		step_doubt_sp(unwinder);
	/*
	 * On i386 a function that returns a struct pops its address; a derived rule counts on that.
	 */
	if (rule->flags & RULE_POPS_ARGUMENTS && unwinder->arch == &arch_i386 && !caller.site.rule)
		unwinder->is_sp_inexact = true;
	return STEP_TAKEN;
}
