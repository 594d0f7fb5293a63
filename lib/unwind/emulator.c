#include "unwind/emulator.h"

static const struct formula unknown = { .base = FORMULA_UNKNOWN };

struct formula formula_address(struct formula value)
{
	if (!value.loads || value.offset)
		return unknown;
	value.loads--;
	value.offset = value.inner[value.loads];
	value.inner[value.loads] = 0;
	return value;
}

void emulator_start(struct emulator *emulator, uint32_t known)
{
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
		emulator->registers[number] =
			known >> number & 1 ? formula_of_register(number) : unknown;
	emulator->compared = NO_REGISTER;
	emulator->saved_count = 0;
}

struct formula emulator_load(const struct emulator *emulator, struct formula address)
{
	for (size_t i = 0; i < emulator->saved_count; i++)
		if (formula_equals(emulator->saved[i].address, address))
			return emulator->saved[i].value;
	if (address.base >= UNWIND_REGISTERS || address.loads == MOST_FORMULA_LOADS)
		return unknown;
	address.inner[address.loads++] = address.offset;
	address.offset = 0;
	return address;
}

const struct saved_word *emulator_find_saved(const struct emulator *emulator, struct formula value)
{
	for (size_t i = 0; i < emulator->saved_count; i++)
		if (formula_equals(emulator->saved[i].value, value))
			return &emulator->saved[i];
	return NULL;
}

static bool leads_to_caller(const struct arch *arch, struct formula value)
{
	if (value.base == arch->sp)
		return !value.loads;
	return value.base < UNWIND_REGISTERS && !value.loads && !value.offset &&
	       (value.base == arch->link || arch->callee_saved >> value.base & 1);
}

static void store(struct emulator *emulator, const struct arch *arch, struct formula address,
		  struct formula value)
{
	for (size_t i = 0; i < emulator->saved_count; i++)
		if (formula_equals(emulator->saved[i].address, address)) {
			emulator->saved[i].value = value;
			return;
		}

	/* Half of the room goes to any other word of the frame, such as a realigned frame's CFA. */
	bool is_in_frame = formula_is_near(address, emulator->registers[arch->sp]) ||
			   formula_is_near(address, emulator->registers[arch->fp]);
	size_t room = leads_to_caller(arch, value) ? MOST_SAVED_WORDS
		      : is_in_frame		   ? MOST_SAVED_WORDS / 2
						   : 0;

	if (address.base != FORMULA_UNKNOWN && emulator->saved_count < room)
		emulator->saved[emulator->saved_count++] = (struct saved_word){ address, value };
}

static struct formula value_of(const struct emulator *emulator, unsigned number)
{
	return number == NO_REGISTER ? unknown : emulator->registers[number];
}

static struct formula sum(struct formula a, struct formula b, bool is_subtracted)
{
	if (b.base == FORMULA_CONSTANT)
		return formula_plus(a, is_subtracted ? -(int64_t)b.offset : b.offset);
	return a.base == FORMULA_CONSTANT && !is_subtracted ? formula_plus(b, a.offset) : unknown;
}

static void apply(struct emulator *emulator, const struct arch *arch,
		  const struct insn_effect *effect)
{
	struct formula *registers = emulator->registers;
	struct formula base = effect->base == NO_REGISTER ? formula_of_register(FORMULA_CONSTANT)
							  : registers[effect->base];
	struct formula address = formula_plus(base, effect->offset);

	switch (effect->kind) {
	case EFFECT_SET:
		registers[effect->reg] = address;
		break;
	case EFFECT_LOAD:
		registers[effect->reg] = emulator_load(emulator, address);
		break;
	case EFFECT_STORE:
		store(emulator, arch, address, value_of(emulator, effect->reg));
		break;
	case EFFECT_COMPARE:
		emulator->compared = effect->reg;
		break;
	default:
		registers[effect->reg] =
			sum(base, registers[effect->offset], effect->kind == EFFECT_SUBTRACT);
	}
}

void emulator_run(struct emulator *emulator, const struct arch *arch, const struct insn *insn)
{
	struct formula *sp = &emulator->registers[arch->sp];
	uint32_t clobbered = insn->clobbered;

	/*
	 * A loop that probes a large frame (-fstack-clash-protection) ends when the two are equal.
	 */
	if (insn->flow == INSN_BRANCH && insn->target < insn->address &&
	    emulator->compared != NO_REGISTER)
		*sp = emulator->registers[emulator->compared];
	emulator->compared = NO_REGISTER;

	for (size_t i = 0; i < insn->effect_count; i++)
		apply(emulator, arch, &insn->effects[i]);
	if (insn->flow == INSN_CALL)
		clobbered |= ~arch_kept_registers(arch);
	for (; clobbered; clobbered &= clobbered - 1)
		emulator->registers[__builtin_ctz(clobbered)] = unknown;

	/* Words that are saved relative to it can be found again, whatever its value is. */
	if (sp->base == FORMULA_UNKNOWN)
		*sp = (struct formula){ FORMULA_NEW_STACK, .inner = { (int32_t)insn->address } };
}
