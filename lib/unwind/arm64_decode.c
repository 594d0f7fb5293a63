/*
 * Decodes A64: the general registers that an instruction writes, and the exact effect of the few
 * that build and remove stack frames. The groups are those of the Arm manual's encoding index.
 */
#include "unwind/insn.h"

enum {
	IP0 = 16,
	IP1 = 17,
	LR = 30,
	SP = 31, /* or the zero register, by instruction */
};

#define NOP 0xd503201f

/* For a field in which 31 is the zero register. */
static void clobber(struct insn *insn, unsigned reg)
{
	if (reg != SP)
		insn->clobbered |= 1U << reg;
}

static void branch(struct insn *insn, enum insn_flow flow, int32_t distance)
{
	insn->flow = flow;
	insn->target = insn->address + (uint64_t)((int64_t)distance * 4);
}

static void decode_register_branch(uint32_t word, struct insn *insn)
{
	unsigned reg = insn_bits(word, 5, 5);

	switch (insn_bits(word, 21, 3)) {
	case 0: /* The ABI sets these two registers aside for stubs, and BTI for tail calls. */
		insn->flow = reg == IP0 || reg == IP1 ? INSN_TAIL_CALL : INSN_JUMP;
		break;
	case 1:
		insn->flow = INSN_CALL;
		break;
	case 2: /* retaa and retab have 31 there. */
		insn->flow = INSN_RETURN;
		insn->return_register = reg == SP ? LR : reg;
		break;
	default:
		insn->flow = INSN_TRAP;
	}
}

static void decode_branch_or_system(uint32_t word, struct insn *insn)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		branch(insn, word >> 31 ? INSN_CALL : INSN_JUMP, insn_signed_bits(word, 0, 26));
	} else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) { /* b.cond, cbz */
		branch(insn, INSN_BRANCH, insn_signed_bits(word, 5, 19));
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		branch(insn, INSN_BRANCH, insn_signed_bits(word, 5, 14));
	} else if ((word & 0xfe000000) == 0xd6000000) {
		decode_register_branch(word, insn);
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		insn->flow = INSN_SYSCALL;
		clobber(insn, 0);
	} else if (word >> 24 == 0xd4) { /* brk, hlt */
		insn->flow = INSN_TRAP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		clobber(insn, insn_bits(word, 0, 5));
	}
	insn->is_padding = word == NOP;
}

static void decode_immediate_operation(uint32_t word, struct insn *insn)
{
	unsigned to = insn_bits(word, 0, 5);
	unsigned group = insn_bits(word, 23, 3);
	bool is_add = group == 2 || group == 3;
	bool sets_flags = is_add ? insn_bits(word, 29, 1) : insn_bits(word, 29, 2) == 3;

	if (group == 2 && word >> 31 && !sets_flags) {
		int32_t amount = insn_bits(word, 10, 12) << (insn_bits(word, 22, 1) ? 12 : 0);

		insn_add_effect(insn, EFFECT_SET, to, insn_bits(word, 5, 5),
				insn_bits(word, 30, 1) ? -amount : amount);
	} else if ((word & 0x7fe00000) == 0x52800000 && to != SP) { /* movz */
		insn_add_effect(insn, EFFECT_SET, to, NO_REGISTER, insn_bits(word, 5, 16));
	} else if ((is_add || group == 4) && !sets_flags) { /* these can write sp */
		insn->clobbered = 1U << to;
	} else {
		clobber(insn, to);
	}
}

static void decode_register_operation(uint32_t word, struct insn *insn)
{
	unsigned to = insn_bits(word, 0, 5);
	unsigned first = insn_bits(word, 5, 5);
	unsigned second = insn_bits(word, 16, 5);
	bool is_extended_add = (word & 0x3fe00000) == 0x0b200000; /* in which 31 is sp */
	bool is_plain_add = (word & 0xbfe0fc00) == 0x8b206000 ||
			    ((word & 0xbfe0fc00) == 0x8b000000 && to != SP && first != SP);

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != SP) /* mov */
		insn_add_effect(insn, EFFECT_SET, to, second == SP ? NO_REGISTER : second, 0);
	else if ((word & 0xffe0ffff) == 0xeb2063ff) /* cmp sp, xN */
		insn_add_effect(insn, EFFECT_COMPARE, second, SP, 0);
	else if (is_plain_add && second != SP)
		insn_add_effect(insn, insn_bits(word, 30, 1) ? EFFECT_SUBTRACT : EFFECT_ADD, to,
				first, second);
	else if (is_extended_add)
		insn->clobbered = 1U << to;
	else if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has flags in that field */
		clobber(insn, to);
}

struct arm64_access {
	bool is_load;
	bool is_general; /* its registers are not vector ones */
	bool is_word;	 /* each is 64 bits wide */
	bool is_pre_index;
	bool is_post_index;
	int32_t offset;
	size_t count;
	unsigned regs[2];
};

static void describe_access(const struct arm64_access *access, unsigned base, struct insn *insn)
{
	int32_t offset = access->is_post_index ? 0 : access->offset;
	bool is_base_first = access->count == 2 && access->regs[0] == base;

	for (size_t step = 0; access->is_general && step < access->count; step++) {
		size_t i = is_base_first ? 1 - step : step; /* the base must be loaded last */
		unsigned reg = access->regs[i];

		if (access->is_word && (reg != SP || !access->is_load))
			insn_add_effect(insn, access->is_load ? EFFECT_LOAD : EFFECT_STORE,
					reg == SP ? NO_REGISTER : reg, base,
					offset + (int32_t)i * STACK_WORD_BYTES);
		else if (access->is_load)
			clobber(insn, reg);
	}
	if (access->is_pre_index || access->is_post_index)
		insn_add_effect(insn, EFFECT_SET, base, base, access->offset);
}

static void decode_load_or_store(uint32_t word, struct insn *insn)
{
	unsigned base = insn_bits(word, 5, 5);
	unsigned size = word >> 30;
	unsigned operation = insn_bits(word, 22, 2);
	struct arm64_access access = { .is_load = operation,
				       .is_general = !insn_bits(word, 26, 1),
				       .is_word = size == 3,
				       .count = 1,
				       .regs = { insn_bits(word, 0, 5), insn_bits(word, 10, 5) } };
	bool is_prefetch = access.is_general && size == 3 && operation == 2;

	if ((word & 0x3a000000) == 0x28000000) { /* a pair */
		access.count = 2;
		access.is_load = operation & 1;
		access.is_word = size == 2;
		access.is_pre_index = insn_bits(word, 23, 2) == 3;
		access.is_post_index = insn_bits(word, 23, 2) == 1;
		access.offset = insn_signed_bits(word, 15, 7) *
				(4 << (access.is_general ? size / 2 : size));
		describe_access(&access, base, insn);
	} else if ((word & 0x3b000000) == 0x39000000) { /* with a scaled offset */
		access.offset = insn_bits(word, 10, 12) << size;
		if (!is_prefetch)
			describe_access(&access, base, insn);
	} else if ((word & 0x3b200000) == 0x38000000) { /* with an unscaled one */
		access.offset = insn_signed_bits(word, 12, 9);
		access.is_pre_index = insn_bits(word, 10, 2) == 3;
		access.is_post_index = insn_bits(word, 10, 2) == 1;
		if (!is_prefetch)
			describe_access(&access, base, insn);
	} else if ((word & 0xbe800000) == 0x0c800000) { /* ld1, st1 and their kin, post-index */
		insn->clobbered = 1U << base;
	} else if ((word & 0x3f200c00) == 0x38200800) { /* with a register offset */
		if (access.is_load && !is_prefetch)
			clobber(insn, access.regs[0]);
	} else if ((word & 0x3f000000) == 0x08000000) { /* exclusive, ordered, cas */
		clobber(insn, insn_bits(word, 16, 5));
		if (operation & 1)
			clobber(insn, access.regs[0]);
	} else if (access.is_general) { /* literals and atomics */
		clobber(insn, access.regs[0]);
	}
}

static void decode_vector_operation(uint32_t word, struct insn *insn)
{
	unsigned opcode = insn_bits(word, 16, 3);
	bool converts_to_general =
		(word & 0x5f20fc00) == 0x1e200000 && opcode != 2 && opcode != 3 && opcode != 7;

	if ((word & 0xffa0f800) == 0x04205000) /* addvl, addpl */
		insn->clobbered = 1U << insn_bits(word, 0, 5);
	else if (converts_to_general || (word & 0xbfe0ec00) == 0x0e002c00) /* smov, umov */
		clobber(insn, insn_bits(word, 0, 5));
}

bool arm64_decode(struct cursor code, struct insn *insn)
{
	uint32_t word = cursor_u32(&code);

	insn->length = sizeof(word);
	insn->return_register = LR;
	if (word >> 16 == 0) { /* udf */
		insn->flow = INSN_TRAP;
		insn->is_padding = !word;
	} else if ((word & 0x1c000000) == 0x10000000) {
		decode_immediate_operation(word, insn);
	} else if ((word & 0x1c000000) == 0x14000000) {
		decode_branch_or_system(word, insn);
	} else if ((word & 0x0a000000) == 0x08000000) {
		decode_load_or_store(word, insn);
	} else if ((word & 0x0e000000) == 0x0a000000) {
		decode_register_operation(word, insn);
	} else {
		decode_vector_operation(word, insn);
	}
	return !code.failed && insn->address % sizeof(word) == 0;
}
