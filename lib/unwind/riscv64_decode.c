/*
 * Decodes RV64GC: the general registers that an instruction writes, and the exact effect of the few
 * that build and remove stack frames. The names of the major opcodes are the manual's.
 */
#include "unwind/insn.h"

enum {
	ZERO = 0,
	RA = 1,
	SP = 2,
	T0 = 5,
	T1 = 6,
	A0 = 10,
	T3 = 28,
	FIRST_COMPRESSED = 8, /* of the registers that a field of three bits can name */
};

enum riscv_opcode {
	OPCODE_LOAD = 0x03,
	OPCODE_OP_IMM = 0x13,
	OPCODE_AUIPC = 0x17,
	OPCODE_OP_IMM_32 = 0x1b,
	OPCODE_STORE = 0x23,
	OPCODE_AMO = 0x2f,
	OPCODE_OP = 0x33,
	OPCODE_LUI = 0x37,
	OPCODE_OP_32 = 0x3b,
	OPCODE_OP_FP = 0x53,
	OPCODE_OP_V = 0x57,
	OPCODE_BRANCH = 0x63,
	OPCODE_JALR = 0x67,
	OPCODE_JAL = 0x6f,
	OPCODE_SYSTEM = 0x73,
};

#define NOP 0x00000013
#define COMPRESSED_NOP 0x0001
#define ECALL 0x00000073

/* `count` bits of an instruction, moved to their place in an immediate. */
static uint32_t piece(uint32_t word, unsigned low, unsigned count, unsigned place)
{
	return insn_bits(word, low, count) << place;
}

static unsigned source(unsigned reg)
{
	return reg == ZERO ? NO_REGISTER : reg;
}

static void clobber(struct insn *insn, unsigned reg)
{
	if (reg != ZERO)
		insn->clobbered |= 1U << reg;
}

static void write_register(struct insn *insn, enum insn_effect_kind kind, unsigned reg,
			   unsigned base, int32_t offset)
{
	if (reg != ZERO)
		insn_add_effect(insn, kind, reg, source(base), offset);
}

static void store(struct insn *insn, unsigned reg, unsigned base, int32_t offset)
{
	insn_add_effect(insn, EFFECT_STORE, source(reg), source(base), offset);
}

static void add(struct insn *insn, unsigned reg, unsigned first, unsigned second, bool subtracts)
{
	if (second == ZERO)
		write_register(insn, EFFECT_SET, reg, first, 0);
	else
		write_register(insn, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, reg, first,
			       (int32_t)second);
}

static void branch(struct insn *insn, enum insn_flow flow, int64_t distance)
{
	insn->flow = flow;
	insn->target = insn->address + (uint64_t)distance;
}

/* -msave-restore calls a routine through t0 that builds the frame, of a size that does not show. */
static void call_millicode(struct insn *insn)
{
	insn->flow = INSN_NEXT;
	insn->target = 0;
	insn->clobbered = 1 << SP | 1 << RA | 1 << T0 | 1 << T1;
}

static void jump_through(struct insn *insn, unsigned link, unsigned base, int32_t offset)
{
	if (link == RA)
		insn->flow = INSN_CALL;
	else if (link == T0)
		call_millicode(insn);
	else if (base == RA)
		insn->flow = INSN_RETURN;
	else if ((link == T1 && base == T3) || (base == T1 && offset)) /* a PLT stub, or `tail` */
		insn->flow = INSN_TAIL_CALL;
	else
		insn->flow = INSN_JUMP;
}

/*
 * With the jalr that follows, it is a direct jump or call. A call is made by the jalr, so this
 * instruction only notes its target.
 */
static void decode_auipc(uint32_t word, struct cursor rest, struct insn *insn)
{
	uint32_t next = cursor_u32(&rest);
	unsigned link = insn_bits(next, 7, 5);

	clobber(insn, insn_bits(word, 7, 5));
	if ((next & 0x707f) == OPCODE_JALR && insn_bits(next, 15, 5) == insn_bits(word, 7, 5) &&
	    link <= RA)
		branch(insn, link == RA ? INSN_NEXT : INSN_JUMP,
		       (int64_t)(int32_t)(word & 0xfffff000) + insn_signed_bits(next, 20, 12));
}

static void decode_jal(uint32_t word, struct insn *insn)
{
	unsigned link = insn_bits(word, 7, 5);
	uint32_t distance = piece(word, 31, 1, 20) | piece(word, 21, 10, 1) |
			    piece(word, 20, 1, 11) | piece(word, 12, 8, 12);

	branch(insn, link == RA ? INSN_CALL : INSN_JUMP, insn_signed_bits(distance, 0, 21));
	if (link == T0)
		call_millicode(insn);
}

static void decode_branch(uint32_t word, struct insn *insn)
{
	uint32_t distance = piece(word, 31, 1, 12) | piece(word, 25, 6, 5) | piece(word, 8, 4, 1) |
			    piece(word, 7, 1, 11);

	branch(insn, INSN_BRANCH, insn_signed_bits(distance, 0, 13));
}

static void decode_system(uint32_t word, struct insn *insn)
{
	if (word == ECALL) {
		insn->flow = INSN_SYSCALL;
		clobber(insn, A0);
	} else if (!insn_bits(word, 12, 3) || word == 0xc0001073) { /* ebreak, unimp */
		insn->flow = INSN_TRAP;
	} else {
		clobber(insn, insn_bits(word, 7, 5));
	}
}

/* Comparisons, conversions and moves to a general register, and vsetvl. */
static bool float_writes_general(uint32_t word)
{
	unsigned function = insn_bits(word, 12, 3);

	if ((word & 0x7f) == OPCODE_OP_V)
		return function == 7 || (function == 2 && word >> 26 == 0x10);
	return word >> 27 == 0x14 || word >> 27 == 0x18 || word >> 27 == 0x1c;
}

static void decode_full(uint32_t word, struct cursor rest, struct insn *insn)
{
	unsigned to = insn_bits(word, 7, 5);
	unsigned function = insn_bits(word, 12, 3);
	unsigned first = insn_bits(word, 15, 5);
	unsigned second = insn_bits(word, 20, 5);
	int32_t value = insn_signed_bits(word, 20, 12);

	switch (word & 0x7f) {
	case OPCODE_LOAD:
		if (function == 3)
			write_register(insn, EFFECT_LOAD, to, first, value);
		else
			clobber(insn, to);
		break;
	case OPCODE_STORE:
		if (function == 3)
			store(insn, second, first, (value & ~31) | (int32_t)to);
		break;
	case OPCODE_OP_IMM:
	case OPCODE_OP_IMM_32: /* addiw builds constants, and is never applied to an address */
		if (function == 0)
			write_register(insn, EFFECT_SET, to, first, value);
		else
			clobber(insn, to);
		break;
	case OPCODE_LUI:
		write_register(insn, EFFECT_SET, to, ZERO, (int32_t)(word & 0xfffff000));
		break;
	case OPCODE_OP:
		if (!(word & 0xbe007000))
			add(insn, to, first, second, word >> 30);
		else
			clobber(insn, to);
		break;
	case OPCODE_OP_32:
	case OPCODE_AMO:
		clobber(insn, to);
		break;
	case OPCODE_OP_FP:
	case OPCODE_OP_V:
		if (float_writes_general(word))
			clobber(insn, to);
		break;
	case OPCODE_AUIPC:
		decode_auipc(word, rest, insn);
		break;
	case OPCODE_BRANCH:
		decode_branch(word, insn);
		break;
	case OPCODE_JAL:
		decode_jal(word, insn);
		break;
	case OPCODE_JALR:
		jump_through(insn, to, first, value);
		break;
	case OPCODE_SYSTEM:
		decode_system(word, insn);
		break;
	default:
		break;
	}
}

static void decode_quadrant_0(uint32_t half, struct insn *insn)
{
	unsigned reg = FIRST_COMPRESSED + insn_bits(half, 2, 3);
	unsigned base = FIRST_COMPRESSED + insn_bits(half, 7, 3);
	int32_t offset = (int32_t)(piece(half, 10, 3, 3) | piece(half, 5, 2, 6));

	if (!half)
		insn->flow = INSN_TRAP;
	else if (half >> 13 == 0) /* c.addi4spn */
		write_register(insn, EFFECT_SET, reg, SP,
			       (int32_t)(piece(half, 11, 2, 4) | piece(half, 7, 4, 6) |
					 piece(half, 6, 1, 2) | piece(half, 5, 1, 3)));
	else if (half >> 13 == 3)
		write_register(insn, EFFECT_LOAD, reg, base, offset);
	else if (half >> 13 == 7)
		store(insn, reg, base, offset);
	else if (half >> 13 == 2 || half >> 11 == 0x10) /* c.lw, and Zcb's short loads */
		clobber(insn, reg);
}

static void decode_quadrant_1(uint32_t half, struct insn *insn)
{
	unsigned reg = insn_bits(half, 7, 5);
	int32_t value = insn_signed_bits(piece(half, 12, 1, 5) | insn_bits(half, 2, 5), 0, 6);
	uint32_t frame = piece(half, 12, 1, 9) | piece(half, 6, 1, 4) | piece(half, 5, 1, 6) |
			 piece(half, 3, 2, 7) | piece(half, 2, 1, 5);
	uint32_t far = piece(half, 12, 1, 11) | piece(half, 11, 1, 4) | piece(half, 9, 2, 8) |
		       piece(half, 8, 1, 10) | piece(half, 7, 1, 6) | piece(half, 6, 1, 7) |
		       piece(half, 3, 3, 1) | piece(half, 2, 1, 5);
	uint32_t near = piece(half, 12, 1, 8) | piece(half, 10, 2, 3) | piece(half, 5, 2, 6) |
			piece(half, 3, 2, 1) | piece(half, 2, 1, 5);

	switch (half >> 13) {
	case 0 ... 1: /* c.addi, c.addiw */
		write_register(insn, EFFECT_SET, reg, reg, value);
		break;
	case 2: /* c.li */
		write_register(insn, EFFECT_SET, reg, ZERO, value);
		break;
	case 3: /* c.addi16sp, c.lui */
		if (reg == SP)
			write_register(insn, EFFECT_SET, SP, SP, insn_signed_bits(frame, 0, 10));
		else
			write_register(insn, EFFECT_SET, reg, ZERO, value * 4096);
		break;
	case 4:
		clobber(insn, FIRST_COMPRESSED + reg % 8);
		break;
	case 5:
		branch(insn, INSN_JUMP, insn_signed_bits(far, 0, 12));
		break;
	default:
		branch(insn, INSN_BRANCH, insn_signed_bits(near, 0, 9));
	}
}

static void decode_quadrant_2(uint32_t half, struct insn *insn)
{
	unsigned reg = insn_bits(half, 7, 5);
	unsigned second = insn_bits(half, 2, 5);
	bool links_or_adds = insn_bits(half, 12, 1);

	if (half >> 13 == 0 || half >> 13 == 2) /* c.slli, c.lwsp */
		clobber(insn, reg);
	else if (half >> 13 == 3)
		write_register(insn, EFFECT_LOAD, reg, SP,
			       (int32_t)(piece(half, 12, 1, 5) | piece(half, 5, 2, 3) |
					 piece(half, 2, 3, 6)));
	else if (half >> 13 == 7)
		store(insn, second, SP, (int32_t)(piece(half, 10, 3, 3) | piece(half, 7, 3, 6)));
	else if (half >> 13 != 4)
		return;
	else if (second != ZERO && links_or_adds)
		add(insn, reg, reg, second, false);
	else if (second != ZERO) /* c.mv */
		write_register(insn, EFFECT_SET, reg, second, 0);
	else if (reg == ZERO) /* c.ebreak */
		insn->flow = INSN_TRAP;
	else
		jump_through(insn, links_or_adds ? RA : ZERO, reg, 0);
}

bool riscv64_decode(struct cursor code, struct insn *insn)
{
	static void (*const quadrants[])(uint32_t, struct insn *) = { decode_quadrant_0,
								      decode_quadrant_1,
								      decode_quadrant_2 };
	uint32_t word = cursor_u16(&code);

	insn->length = (word & 3) == 3 ? 4 : 2;
	insn->return_register = RA;
	if (insn->length == 2) {
		quadrants[word & 3](word, insn);
	} else {
		word |= (uint32_t)cursor_u16(&code) << 16;
		decode_full(word, code, insn);
	}
	insn->is_padding = word == NOP || word == COMPRESSED_NOP || !word;
	return !code.failed && insn->address % 2 == 0 && (word & 0x1f) != 0x1f;
}
