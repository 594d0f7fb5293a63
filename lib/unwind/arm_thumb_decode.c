/*
 * Decodes Thumb-2, as far as arm_a32_decode.c does ARM code. An instruction does not show whether
 * an IT has made it conditional, so each is taken to run, and the IT as a branch over its block.
 */
#include "unwind/arm.h"

enum {
	HALF_BYTES = 2,
	PC_AHEAD_BYTES = 4,

	OPERATION_ORR = 2,
	OPERATION_ORN = 3,
	OPERATION_ADD = 8,
	OPERATION_SUB = 13,
};

#define NOP 0xbf00
#define MOV_R8_R8 0x46c0
#define WIDE_NOP 0xf3af8000
/* The wide forms, without their lists of registers. */
#define WIDE_PUSH 0xe92d0000
#define WIDE_POP 0xe8bd0000
#define WIDE_STM 0xe8a00000

static bool is_wide(unsigned first_half)
{
	return first_half >= 0xe800;
}

static void branch(struct insn *insn, enum insn_flow flow, int32_t distance)
{
	arm_branch(insn, flow, insn->address + PC_AHEAD_BYTES, distance);
}

static void branch_to_arm(struct insn *insn, enum insn_flow flow, int32_t distance)
{
	arm_branch(insn, flow, (uint32_t)(insn->address + PC_AHEAD_BYTES) & ~3U, distance);
}

static void access_word(struct insn *insn, unsigned half, unsigned reg, unsigned base,
			unsigned words)
{
	insn_add_effect(insn, insn_bits(half, 11, 1) ? EFFECT_LOAD : EFFECT_STORE, reg, base,
			(int32_t)words * ARM_WORD_BYTES);
}

/* `rest` is the code after the IT. */
static void decode_if_then(unsigned mask, struct cursor rest, struct insn *insn)
{
	int32_t size = HALF_BYTES;

	for (int left = 4 - __builtin_ctz(mask); left > 0; left--) {
		bool has_second_half = is_wide(cursor_u16(&rest));

		cursor_bytes(&rest, has_second_half ? HALF_BYTES : 0);
		size += has_second_half ? 2 * HALF_BYTES : HALF_BYTES;
	}
	arm_branch(insn, INSN_BRANCH, insn->address, size);
}

static void decode_miscellaneous(unsigned half, struct cursor rest, struct insn *insn)
{
	uint32_t size = insn_bits(half, 0, 7) * ARM_WORD_BYTES;
	unsigned has_last = insn_bits(half, 8, 1);

	if (half >> 8 == 0xb0)
		arm_set(insn, ARM_SP, ARM_SP, insn_bits(half, 7, 1) ? -size : size);
	else if ((half & 0xf500) == 0xb100) /* cbz, cbnz */
		branch(insn, INSN_BRANCH,
		       (int32_t)(insn_bits(half, 9, 1) << 6 | insn_bits(half, 3, 5) << 1));
	else if ((half & 0xfe00) == 0xb400)
		arm_describe_multiple(insn, WIDE_PUSH | has_last << ARM_LR | (half & 0xff));
	else if ((half & 0xfe00) == 0xbc00)
		arm_describe_multiple(insn, WIDE_POP | has_last << ARM_PC | (half & 0xff));
	else if (half >> 8 == 0xb2 || half >> 8 == 0xba) /* extensions and reversals */
		arm_clobber(insn, half & 7);
	else if (half >> 8 == 0xbe) /* bkpt */
		insn->flow = INSN_TRAP;
	else if (half >> 8 == 0xbf && half & 15)
		decode_if_then(half & 15, rest, insn);
}

static void decode_register_operation(unsigned half, struct insn *insn)
{
	unsigned to = insn_bits(half, 7, 1) << 3 | (half & 7);
	unsigned from = insn_bits(half, 3, 4);
	unsigned operation = insn_bits(half, 6, 4);

	if (half < 0x4400) {
		if (operation != 8 && operation != 10 && operation != 11) /* tst, cmp, cmn */
			arm_clobber(insn, half & 7);
	} else if (half >> 8 == 0x44) {
		arm_add(insn, to, to, from, false);
	} else if (half >> 8 == 0x45) {
		arm_compare(insn, to, from);
	} else if (half >> 8 == 0x46) {
		arm_set(insn, to, from, 0);
	} else if (insn_bits(half, 7, 1)) { /* blx */
		insn->flow = INSN_CALL;
	} else if (from == ARM_PC) {
		branch_to_arm(insn, INSN_JUMP, 0);
	} else {
		arm_jump_through(insn, from);
	}
}

static void decode_short_sum(unsigned half, struct insn *insn)
{
	unsigned second = insn_bits(half, 6, 3);
	bool subtracts = insn_bits(half, 9, 1);

	if (insn_bits(half, 10, 1))
		arm_set(insn, half & 7, insn_bits(half, 3, 3), subtracts ? -second : second);
	else
		arm_add(insn, half & 7, insn_bits(half, 3, 3), second, subtracts);
}

static void decode_conditional_branch(unsigned half, struct insn *insn)
{
	if (half >> 8 == 0xde) /* udf */
		insn->flow = INSN_TRAP;
	else if (half >> 8 == 0xdf)
		insn->flow = INSN_SYSCALL;
	else
		branch(insn, INSN_BRANCH, insn_signed_bits(half, 0, 8) * 2);
}

static void decode_narrow(unsigned half, struct cursor rest, struct insn *insn)
{
	unsigned low = half & 7;
	unsigned high = insn_bits(half, 8, 3);
	unsigned value = half & 0xff;

	switch (half >> 11) {
	case 0 ... 2: /* shifts */
	case 15:      /* ldrb */
	case 17:      /* ldrh */
		arm_clobber(insn, low);
		break;
	case 3:
		decode_short_sum(half, insn);
		break;
	case 4: /* mov */
		arm_set(insn, high, NO_REGISTER, value);
		break;
	case 6 ... 7: /* add, sub */
		arm_set(insn, high, high, insn_bits(half, 11, 1) ? -value : value);
		break;
	case 8:
		decode_register_operation(half, insn);
		break;
	case 9:	 /* ldr of a literal */
	case 20: /* adr */
		arm_clobber(insn, high);
		break;
	case 10 ... 11: /* with a register offset */
		if (insn_bits(half, 9, 3) >= 3)
			arm_clobber(insn, low);
		break;
	case 12 ... 13:
		access_word(insn, half, low, insn_bits(half, 3, 3), insn_bits(half, 6, 5));
		break;
	case 18 ... 19:
		access_word(insn, half, high, ARM_SP, value);
		break;
	case 21:
		arm_set(insn, high, ARM_SP, value * ARM_WORD_BYTES);
		break;
	case 22 ... 23:
		decode_miscellaneous(half, rest, insn);
		break;
	case 24 ... 25:
		arm_describe_multiple(insn,
				      WIDE_STM | insn_bits(half, 11, 1) << 20 | high << 16 | value);
		break;
	case 26 ... 27:
		decode_conditional_branch(half, insn);
		break;
	case 28:
		branch(insn, INSN_JUMP, insn_signed_bits(half, 0, 11) * 2);
		break;
	default:
		break;
	}
}

static void decode_pair_or_exclusive(uint32_t word, struct insn *insn)
{
	int32_t size = (int32_t)insn_bits(word, 0, 8) * ARM_WORD_BYTES;
	struct arm_access access = { .is_load = insn_bits(word, 20, 1),
				     .is_word = true,
				     .has_offset = true,
				     .is_post_index = !insn_bits(word, 24, 1),
				     .writes_base = insn_bits(word, 21, 1),
				     .base = insn_bits(word, 16, 4),
				     .offset = insn_bits(word, 23, 1) ? size : -size,
				     .count = 2,
				     .regs = { insn_bits(word, 12, 4), insn_bits(word, 8, 4) } };

	if (!access.is_post_index || access.writes_base) {
		arm_describe_access(insn, &access);
	} else if ((word & 0xfff0ffe0) == 0xe8d0f000) { /* tbb, tbh */
		insn->flow = INSN_JUMP;
	} else if (access.is_load) {
		arm_clobber(insn, access.regs[0]);
		arm_clobber(insn, access.regs[1]);
	} else {
		arm_clobber(insn, insn_bits(word, insn_bits(word, 23, 1) ? 0 : 8, 4));
	}
}

/* In these groups pc as the destination means that only the flags are set. */
static void decode_shifted_register(uint32_t word, struct insn *insn)
{
	unsigned operation = insn_bits(word, 21, 4);
	unsigned to = insn_bits(word, 8, 4);
	unsigned first = insn_bits(word, 16, 4);
	unsigned second = insn_bits(word, 0, 4);
	bool is_plain = !(word & 0x70f0);

	if (to == ARM_PC && operation == OPERATION_SUB && is_plain)
		arm_compare(insn, first, second);
	else if (to != ARM_PC && is_plain && operation == OPERATION_ORR && first == ARM_PC)
		arm_set(insn, to, second, 0);
	else if (to != ARM_PC && is_plain &&
		 (operation == OPERATION_ADD || operation == OPERATION_SUB))
		arm_add(insn, to, first, second, operation == OPERATION_SUB);
	else
		arm_clobber(insn, to);
}

static uint32_t expand_immediate(unsigned field)
{
	static const uint32_t patterns[] = { 1, 0x00010001, 0x01000100, 0x01010101 };
	uint32_t byte = 0x80 | (field & 0x7f);
	unsigned rotation = field >> 7;

	return field >> 10 ? byte << (32 - rotation) : (field & 0xff) * patterns[field >> 8];
}

static void decode_immediate_operation(uint32_t word, struct insn *insn)
{
	unsigned operation = insn_bits(word, 21, 5);
	unsigned to = insn_bits(word, 8, 4);
	unsigned first = insn_bits(word, 16, 4);
	uint32_t field = insn_bits(word, 26, 1) << 11 | insn_bits(word, 12, 3) << 8 | (word & 0xff);
	uint32_t value = operation < 16 ? expand_immediate(field) : field;

	if (to == ARM_PC)
		return;
	if (operation == OPERATION_ADD || operation == 0x10) /* and addw */
		arm_set(insn, to, first, value);
	else if (operation == OPERATION_SUB || operation == 0x15) /* and subw */
		arm_set(insn, to, first, -value);
	else if (first == ARM_PC && (operation == OPERATION_ORR || operation == OPERATION_ORN))
		arm_set(insn, to, NO_REGISTER, operation == OPERATION_ORN ? ~value : value);
	else if (operation == 0x12) /* movw */
		arm_set(insn, to, NO_REGISTER, first << 12 | value);
	else
		arm_clobber(insn, to);
}

static void decode_branch_or_control(uint32_t word, struct insn *insn)
{
	uint32_t sign = insn_bits(word, 26, 1);
	uint32_t j1 = insn_bits(word, 13, 1);
	uint32_t j2 = insn_bits(word, 11, 1);
	uint32_t low = insn_bits(word, 0, 11);
	uint32_t far = sign << 23 | (j1 == sign) << 22 | (j2 == sign) << 21 |
		       insn_bits(word, 16, 10) << 11 | low;
	uint32_t near = sign << 19 | j2 << 18 | j1 << 17 | insn_bits(word, 16, 6) << 11 | low;

	if (insn_bits(word, 12, 1))
		branch(insn, insn_bits(word, 14, 1) ? INSN_CALL : INSN_JUMP,
		       insn_signed_bits(far, 0, 24) * 2);
	else if (insn_bits(word, 14, 1)) /* blx */
		branch_to_arm(insn, INSN_CALL, insn_signed_bits(far, 0, 24) * 2);
	else if (insn_bits(word, 23, 3) != 7)
		branch(insn, INSN_BRANCH, insn_signed_bits(near, 0, 20) * 2);
	else if (sign) /* udf */
		insn->flow = INSN_TRAP;
	else if (insn_bits(word, 21, 2) == 3) /* mrs */
		arm_clobber(insn, insn_bits(word, 8, 4));
}

static void decode_single_access(uint32_t word, struct insn *insn)
{
	struct arm_access access = { .is_load = insn_bits(word, 20, 1),
				     .is_word = insn_bits(word, 21, 2) == 2,
				     .has_offset = true,
				     .base = insn_bits(word, 16, 4),
				     .offset = (int32_t)insn_bits(word, 0, 12),
				     .count = 1,
				     .regs = { insn_bits(word, 12, 4) } };

	if (!insn_bits(word, 23, 1) && access.base != ARM_PC) {
		access.has_offset = insn_bits(word, 11, 1);
		access.is_post_index = access.has_offset && !insn_bits(word, 10, 1);
		access.writes_base = access.has_offset && insn_bits(word, 8, 1);
		access.offset = (int32_t)(word & 0xff) * (insn_bits(word, 9, 1) ? 1 : -1);
	}
	arm_describe_access(insn, &access);
}

static void decode_wide(uint32_t word, struct insn *insn)
{
	unsigned first = word >> 16;

	if ((first & 0xfe40) == 0xe800) {
		arm_describe_multiple(insn, word);
	} else if ((first & 0xfe40) == 0xe840) {
		decode_pair_or_exclusive(word, insn);
	} else if ((first & 0xfe00) == 0xea00) {
		decode_shifted_register(word, insn);
	} else if ((first & 0xfc00) == 0xec00) {
		arm_describe_coprocessor(insn, word);
	} else if ((first & 0xf800) == 0xf000) {
		(word & 0x8000 ? decode_branch_or_control : decode_immediate_operation)(word, insn);
	} else if ((first & 0xff10) == 0xf900) {
		arm_describe_vector_access(insn, word);
	} else if ((first & 0xfe00) == 0xf800) {
		decode_single_access(word, insn);
	} else if ((first & 0xfe00) == 0xfa00) {
		arm_clobber(insn, insn_bits(word, 8, 4));
		if (first >= 0xfb80) /* a long result */
			arm_clobber(insn, insn_bits(word, 12, 4));
	}
}

bool arm_thumb_decode(struct cursor code, struct insn *insn)
{
	uint32_t word = cursor_u16(&code);

	insn->length = HALF_BYTES;
	if (is_wide(word)) {
		word = word << 16 | cursor_u16(&code);
		insn->length += HALF_BYTES;
		decode_wide(word, insn);
	} else {
		decode_narrow(word, code, insn);
	}
	insn->is_padding = word == NOP || word == MOV_R8_R8 || word == WIDE_NOP || !word;
	return !code.failed && insn->address % HALF_BYTES == 0;
}
