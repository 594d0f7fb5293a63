/*
 * Decodes ARM code (A32): the general registers that an instruction writes, and the exact effect of
 * the few that build and remove stack frames. The groups are those of the Arm manual.
 */
#include "unwind/arm.h"

enum {
	ALWAYS = 14,
	UNCONDITIONAL = 15,
	PC_AHEAD_BYTES = 8,

	OPERATION_SUB = 2,
	OPERATION_ADD = 4,
	OPERATION_CMP = 10,
	OPERATION_MOV = 13,
	OPERATION_MVN = 15,
};

#define NOP 0xe320f000
#define MOV_R0_R0 0xe1a00000

static void decode_data_processing(uint32_t word, struct insn *insn)
{
	unsigned operation = insn_bits(word, 21, 4);
	unsigned to = insn_bits(word, 12, 4);
	unsigned first = insn_bits(word, 16, 4);
	unsigned second = insn_bits(word, 0, 4);
	unsigned rotation = insn_bits(word, 8, 4) * 2;
	uint32_t value = (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
	bool is_immediate = insn_bits(word, 25, 1);
	bool is_plain = !is_immediate && !insn_bits(word, 4, 8);
	bool is_sum = operation == OPERATION_ADD || operation == OPERATION_SUB;

	if (operation >> 2 == 2) { /* these only set flags */
		if (operation == OPERATION_CMP && is_plain)
			arm_compare(insn, first, second);
	} else if (is_immediate && is_sum) {
		arm_set(insn, to, first, operation == OPERATION_SUB ? -value : value);
	} else if (is_immediate && (operation == OPERATION_MOV || operation == OPERATION_MVN)) {
		arm_set(insn, to, NO_REGISTER, operation == OPERATION_MVN ? ~value : value);
	} else if (is_plain && is_sum) {
		arm_add(insn, to, first, second, operation == OPERATION_SUB);
	} else if (is_plain && operation == OPERATION_MOV) {
		arm_set(insn, to, second, 0);
	} else if (to == ARM_PC) {
		insn->flow = INSN_JUMP;
	} else {
		arm_clobber(insn, to);
	}
	/*
	 * The cases of `add pc, pc, rN` follow it, as in memcpy, so a path may go on through them.
	 */
	if (insn->flow == INSN_JUMP && operation == OPERATION_ADD && first == ARM_PC)
		insn->skipped_bytes = ARM_WORD_BYTES;
}

static struct arm_access access_of(uint32_t word, bool has_offset, unsigned offset)
{
	bool is_post_index = !insn_bits(word, 24, 1);

	return (struct arm_access){
		.is_load = insn_bits(word, 20, 1),
		.has_offset = has_offset,
		.is_post_index = is_post_index,
		.writes_base = is_post_index || insn_bits(word, 21, 1),
		.base = insn_bits(word, 16, 4),
		.offset = insn_bits(word, 23, 1) ? (int32_t)offset : -(int32_t)offset,
		.count = 1,
		.regs = { insn_bits(word, 12, 4), insn_bits(word, 12, 4) | 1 },
	};
}

/* Halfwords, signed bytes and pairs. */
static void decode_extra_access(uint32_t word, struct insn *insn)
{
	struct arm_access access = access_of(word, insn_bits(word, 22, 1),
					     insn_bits(word, 8, 4) << 4 | insn_bits(word, 0, 4));

	if (!access.is_load && insn_bits(word, 6, 1)) { /* ldrd, strd */
		access.is_load = !insn_bits(word, 5, 1);
		access.is_word = true;
		access.count = 2;
	}
	arm_describe_access(insn, &access);
}

static void decode_multiply_or_exclusive(uint32_t word, struct insn *insn)
{
	unsigned operation = insn_bits(word, 20, 5);

	if (operation < 16)
		arm_clobber(insn, insn_bits(word, 16, 4));
	if (operation >= 8 || operation == 4) /* those with a long result too */
		arm_clobber(insn, insn_bits(word, 12, 4));
	if (operation == 0x1b) /* ldrexd */
		arm_clobber(insn, insn_bits(word, 12, 4) | 1);
}

static void decode_miscellaneous(uint32_t word, struct insn *insn)
{
	unsigned to = insn_bits(word, 12, 4);

	if ((word & 0x0ffffff0) == 0x012fff10) { /* bx */
		arm_jump_through(insn, insn_bits(word, 0, 4));
	} else if ((word & 0x0ffffff0) == 0x012fff30) { /* blx */
		insn->flow = INSN_CALL;
	} else if ((word & 0x0ff000f0) == 0x01200070) { /* bkpt */
		insn->flow = INSN_TRAP;
	} else if ((word & 0x0ff00000) == 0x03000000 && to != ARM_PC) { /* movw */
		arm_set(insn, to, NO_REGISTER,
			insn_bits(word, 16, 4) << 12 | insn_bits(word, 0, 12));
	} else if ((word & 0x02000080) == 0x00000080) { /* multiplication of halfwords */
		arm_clobber(insn, insn_bits(word, 16, 4));
		if (insn_bits(word, 21, 2) == 2)
			arm_clobber(insn, to);
	} else {
		arm_clobber(insn, to);
	}
}

static void decode_media(uint32_t word, struct insn *insn)
{
	unsigned operation = insn_bits(word, 20, 5);

	if ((word & 0x0ff000f0) == 0x07f000f0) /* udf */
		insn->flow = INSN_TRAP;
	else if (operation >= 0x10 && operation <= 0x18) /* multiplication, division, usad8 */
		arm_clobber(insn, insn_bits(word, 16, 4));
	if (operation < 0x10 || operation == 0x14 || operation > 0x18)
		arm_clobber(insn, insn_bits(word, 12, 4));
}

static void decode_conditional_group(uint32_t word, struct insn *insn)
{
	struct arm_access access = access_of(word, !insn_bits(word, 25, 1), insn_bits(word, 0, 12));

	access.is_word = !insn_bits(word, 22, 1);
	if ((word & 0x0e0000f0) == 0x00000090)
		decode_multiply_or_exclusive(word, insn);
	else if ((word & 0x0e000090) == 0x00000090)
		decode_extra_access(word, insn);
	else if ((word & 0x0d900000) == 0x01000000)
		decode_miscellaneous(word, insn);
	else if ((word & 0x0c000000) == 0x00000000)
		decode_data_processing(word, insn);
	else if ((word & 0x0e000010) == 0x06000010)
		decode_media(word, insn);
	else if ((word & 0x0c000000) == 0x04000000)
		arm_describe_access(insn, &access);
	else if ((word & 0x0e000000) == 0x08000000)
		arm_describe_multiple(insn, word);
	else if ((word & 0x0e000000) == 0x0a000000)
		arm_branch(insn, insn_bits(word, 24, 1) ? INSN_CALL : INSN_JUMP,
			   insn->address + PC_AHEAD_BYTES, insn_signed_bits(word, 0, 24) * 4);
	else if ((word & 0x0f000000) == 0x0f000000)
		insn->flow = INSN_SYSCALL;
	else
		arm_describe_coprocessor(insn, word);
}

static void decode_unconditional_group(uint32_t word, struct insn *insn)
{
	if ((word & 0x0e000000) == 0x0a000000) /* blx */
		arm_branch(insn, INSN_CALL, (insn->address + PC_AHEAD_BYTES) | THUMB_CODE,
			   insn_signed_bits(word, 0, 24) * 4 + (int32_t)insn_bits(word, 24, 1) * 2);
	else if ((word & 0x0f100000) == 0x04000000)
		arm_describe_vector_access(insn, word);
}

static bool writes_sp(const struct insn *insn)
{
	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].reg == ARM_SP && insn->effects[i].kind != EFFECT_STORE &&
		    insn->effects[i].kind != EFFECT_COMPARE)
			return true;
	return false;
}

/* `rest` is the code that follows. */
static void apply_condition(unsigned condition, struct cursor rest, struct insn *insn)
{
	if (insn->flow == INSN_JUMP && insn->target) {
		insn->flow = INSN_BRANCH;
	} else if (insn_ends_block(insn)) {
		insn->skipped_bytes = ARM_WORD_BYTES;
	} else if (writes_sp(insn)) {
		/* The rest of an epilogue has the same condition, and is skipped with it. */
		do
			insn->skipped_bytes += ARM_WORD_BYTES;
		while (insn->skipped_bytes < LONGEST_INSN_BYTES &&
		       cursor_u32(&rest) >> 28 == condition && !rest.failed);
	} else {
		for (size_t i = 0; i < insn->effect_count; i++)
			if (insn->effects[i].kind != EFFECT_STORE &&
			    insn->effects[i].kind != EFFECT_COMPARE)
				arm_clobber(insn, insn->effects[i].reg);
		insn->effect_count = 0;
	}
}

bool arm_a32_decode(struct cursor code, struct insn *insn)
{
	uint32_t word = cursor_u32(&code);
	unsigned condition = word >> 28;

	insn->length = sizeof(word);
	insn->is_padding = word == NOP || word == MOV_R0_R0 || !word;
	if (condition == UNCONDITIONAL)
		decode_unconditional_group(word, insn);
	else
		decode_conditional_group(word, insn);
	if (condition < ALWAYS)
		apply_condition(condition, code, insn);
	return !code.failed && insn->address % sizeof(word) == 0;
}
