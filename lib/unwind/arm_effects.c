/* The effects of the operations that ARM and Thumb code have in common. */
#include "unwind/arm.h"

void arm_clobber(struct insn *insn, unsigned reg)
{
	if (reg < ARM_PC)
		insn->clobbered |= 1U << reg;
}

/* The ABI sets ip aside for stubs and veneers. */
void arm_jump_through(struct insn *insn, unsigned reg)
{
	insn->flow = reg == ARM_LR ? INSN_RETURN : reg == ARM_IP ? INSN_TAIL_CALL : INSN_JUMP;
}

void arm_set(struct insn *insn, unsigned reg, unsigned base, uint32_t offset)
{
	if (reg == ARM_PC)
		arm_jump_through(insn, offset ? NO_REGISTER : base);
	else if (base == ARM_PC)
		arm_clobber(insn, reg);
	else
		insn_add_effect(insn, EFFECT_SET, reg, base, (int32_t)offset);
}

void arm_add(struct insn *insn, unsigned reg, unsigned first, unsigned second, bool subtracts)
{
	if (reg == ARM_PC)
		insn->flow = first == ARM_IP || second == ARM_IP ? INSN_TAIL_CALL : INSN_JUMP;
	else if (first == ARM_PC || second == ARM_PC)
		arm_clobber(insn, reg);
	else
		insn_add_effect(insn, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, reg, first,
				(int32_t)second);
}

void arm_compare(struct insn *insn, unsigned first, unsigned second)
{
	if (first == ARM_SP || second == ARM_SP)
		insn_add_effect(insn, EFFECT_COMPARE, first == ARM_SP ? second : first, ARM_SP, 0);
}

void arm_branch(struct insn *insn, enum insn_flow flow, uint64_t from, int32_t distance)
{
	insn->flow = flow;
	insn->target = (from & THUMB_CODE) | (uint32_t)(from + (uint32_t)distance);
}

static void transfer(struct insn *insn, bool is_load, unsigned reg, unsigned base, int32_t offset)
{
	insn_add_effect(insn, is_load ? EFFECT_LOAD : EFFECT_STORE,
			!is_load && reg == ARM_PC ? NO_REGISTER : reg, base, offset);
}

static void jump_through_memory(struct insn *insn, const struct arm_access *access)
{
	bool is_stub = access->base == ARM_IP || access->base == ARM_PC;

	insn->flow = INSN_JUMP;
	if (access->has_offset && access->base == ARM_SP) {
		insn->flow = INSN_RETURN;
		insn->return_register = ARM_PC;
	} else if (access->has_offset && is_stub) {
		insn->flow = INSN_TAIL_CALL;
	}
}

void arm_describe_access(struct insn *insn, const struct arm_access *access)
{
	bool has_address = access->base != ARM_PC && (access->has_offset || access->is_post_index);
	bool is_base_first = access->count == 2 && access->regs[0] == access->base;
	int32_t offset = access->is_post_index ? 0 : access->offset;

	for (size_t step = 0; step < access->count; step++) {
		size_t i = is_base_first ? 1 - step : step; /* the base must be loaded last */

		if (access->is_word && has_address)
			transfer(insn, access->is_load, access->regs[i], access->base,
				 offset + (int32_t)i * ARM_WORD_BYTES);
		else if (access->is_load)
			arm_clobber(insn, access->regs[i]);
	}
	if (access->writes_base && access->has_offset && access->base != ARM_PC)
		arm_set(insn, access->base, access->base, (uint32_t)access->offset);
	else if (access->writes_base)
		arm_clobber(insn, access->base);
	if (access->is_load && access->is_word && access->regs[0] == ARM_PC)
		jump_through_memory(insn, access);
}

void arm_describe_multiple(struct insn *insn, uint32_t word)
{
	unsigned list = insn_bits(word, 0, 16);
	unsigned base = insn_bits(word, 16, 4);
	bool is_load = insn_bits(word, 20, 1);
	bool ascends = insn_bits(word, 23, 1);
	bool moves_first = insn_bits(word, 24, 1);
	bool loads_base = is_load && list >> base & 1;
	int32_t size = __builtin_popcount(list) * ARM_WORD_BYTES;
	int32_t lowest = (ascends ? 0 : -size) + (ascends == moves_first ? ARM_WORD_BYTES : 0);

	for (unsigned step = 1; step <= ARM_PC + 1; step++) {
		unsigned reg =
			is_load ? (base + step) % 16 : step - 1; /* the base is loaded last */

		if (list >> reg & 1)
			transfer(insn, is_load, reg, base,
				 lowest + __builtin_popcount(list & ((1U << reg) - 1)) *
						  ARM_WORD_BYTES);
	}
	if (insn_bits(word, 21, 1) && !loads_base)
		insn_add_effect(insn, EFFECT_SET, base, base, ascends ? size : -size);
	if (is_load && list >> ARM_PC) {
		insn->flow = base == ARM_SP || base == ARM_FP ? INSN_RETURN : INSN_JUMP;
		insn->return_register = ARM_PC;
	}
}

void arm_describe_coprocessor(struct insn *insn, uint32_t word)
{
	unsigned base = insn_bits(word, 16, 4);
	uint32_t size = insn_bits(word, 0, 8) * ARM_WORD_BYTES;

	if ((word & 0x0ff00000) == 0x0c500000) { /* mrrc, and vmov to two registers */
		arm_clobber(insn, insn_bits(word, 12, 4));
		arm_clobber(insn, base);
	} else if ((word & 0x0e200000) == 0x0c200000 && base != ARM_PC) { /* vpush, vpop, vldm */
		arm_set(insn, base, base, insn_bits(word, 23, 1) ? size : -size);
	} else if ((word & 0x0f100010) == 0x0e100010) { /* mrc, and vmov to one */
		arm_clobber(insn, insn_bits(word, 12, 4));
	}
}

/* vld1, vst1 and their kin. */
void arm_describe_vector_access(struct insn *insn, uint32_t word)
{
	if (insn_bits(word, 0, 4) != ARM_PC)
		arm_clobber(insn, insn_bits(word, 16, 4));
}
