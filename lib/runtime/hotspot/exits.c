#include "runtime/hotspot/exits.h"

#include "unwind/paths.h"

static const struct frame_value unknown_value = { NO_REGISTER };

static struct frame_exit exit_below(unsigned base, int32_t top)
{
	return (struct frame_exit){
		.return_address = { base, true, top - STACK_WORD_BYTES },
		.sp = { base, false, top },
		.fp = { base, true, top - 2 * STACK_WORD_BYTES },
	};
}

struct frame_exit frame_exit_by_size(const struct arch *arch, int32_t frame_bytes)
{
	return exit_below(arch->sp, frame_bytes);
}

struct frame_exit frame_exit_by_record(const struct arch *arch)
{
	return exit_below(arch->fp, 2 * STACK_WORD_BYTES);
}

struct frame_exit frame_exit_at_entry(const struct arch *arch)
{
	bool is_pushed = arch->link == NO_REGISTER;

	return (struct frame_exit){
		.return_address = { is_pushed ? arch->sp : arch->link, is_pushed },
		.sp = { arch->sp, false, (int32_t)arch_call_bytes(arch) },
		.fp = { arch->fp },
	};
}

/* The return address, supposing that the emulator is at an entry or at a return. */
static struct formula return_address_of(const struct arch *arch, const struct emulator *emulator)
{
	return arch->link == NO_REGISTER ? emulator_load(emulator, emulator->registers[arch->sp])
					 : emulator->registers[arch->link];
}

static bool find_in_register(const struct emulator *emulator, unsigned number, struct formula value,
			     struct frame_value *out)
{
	if (!formula_is_near(emulator->registers[number], value))
		return false;
	*out = (struct frame_value){
		number, false, (int32_t)formula_distance(value, emulator->registers[number])
	};
	return true;
}

/* Words below the stack pointer are not in the copy. */
static bool find_in_slot(const struct arch *arch, const struct emulator *emulator,
			 struct formula slot, struct frame_value *out)
{
	bool is_found = find_in_register(emulator, arch->sp, slot, out)
				? out->offset >= 0
				: find_in_register(emulator, arch->fp, slot, out);

	out->is_loaded = true;
	return is_found;
}

/* Where a value that the code had at its entry is by now. */
static struct frame_value follow_value(const struct arch *arch, const struct emulator *emulator,
				       struct formula value)
{
	struct formula origin = formula_address(value);
	struct frame_value found;

	/* A loop may have moved the stack pointer more often than the emulator did. */
	if (value.base == arch->sp && !value.loads &&
	    (find_in_register(emulator, arch->fp, value, &found) ||
	     find_in_register(emulator, arch->sp, value, &found)))
		return found;
	for (size_t i = 0; i < emulator->saved_count; i++)
		if (formula_equals(emulator->saved[i].value, value) &&
		    find_in_slot(arch, emulator, emulator->saved[i].address, &found))
			return found;
	if (formula_equals(emulator_load(emulator, origin), value) &&
	    find_in_slot(arch, emulator, origin, &found))
		return found;
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
		if (find_in_register(emulator, number, value, &found))
			return found;
	return unknown_value;
}

static bool is_at_address(const struct exit_search *search, const struct insn *insn)
{
	return search->is_return ? insn->flow == INSN_CALL && insn_end(insn) == search->address
				 : insn->address == search->address;
}

bool frame_exit_from_entry(const struct exit_search *search, uint64_t entry,
			   struct entry_registers *interpreted, struct frame_exit *out)
{
	const struct arch *arch = search->code->arch;
	struct path_search paths;
	const struct emulator *emulator = &paths.path.emulator;

	path_search_start(&paths, search->code, entry, UINT32_MAX, search->most_insns);

	struct formula return_address = return_address_of(arch, emulator);
	struct formula sp =
		interpreted ? formula_of_register(interpreted->sender_sp)
			    : formula_plus(formula_of_register(arch->sp), arch_call_bytes(arch));

	for (;;) {
		if (!path_search_next(&paths))
			return false;
		if (is_at_address(search, &paths.insn))
			break;
		if (paths.insn.flow == INSN_CALL && !search->passes_calls)
			path_search_abandon(&paths);
	}
	*out = (struct frame_exit){
		follow_value(arch, emulator, return_address),
		follow_value(arch, emulator, sp),
		follow_value(arch, emulator, formula_of_register(arch->fp)),
	};
	if (interpreted)
		interpreted->method_now =
			follow_value(arch, emulator, formula_of_register(interpreted->method));
	return out->return_address.base != NO_REGISTER;
}

static struct frame_value value_of_formula(struct formula formula)
{
	struct formula address = formula.loads ? formula_address(formula) : formula;

	if (address.base >= UNWIND_REGISTERS || address.loads)
		return unknown_value;
	return (struct frame_value){ address.base, formula.loads, address.offset };
}

struct frame_exit frame_exit_at_return(const struct arch *arch, const struct emulator *emulator)
{
	return (struct frame_exit){
		value_of_formula(return_address_of(arch, emulator)),
		value_of_formula(
			formula_plus(emulator->registers[arch->sp], arch_call_bytes(arch))),
		value_of_formula(emulator->registers[arch->fp]),
	};
}

bool frame_exit_from_return(const struct exit_search *search, struct frame_exit *out)
{
	struct path_search paths;

	path_search_start(&paths, search->code, search->address, UINT32_MAX, search->most_insns);
	while (path_search_next(&paths)) {
		if (paths.insn.flow != INSN_RETURN)
			continue;
		*out = frame_exit_at_return(search->code->arch, &paths.path.emulator);
		if (out->return_address.base != NO_REGISTER)
			return true;
	}
	return false;
}
