/*
 * Decodes x86-64: the length of any instruction up to AVX-512, the general registers that it
 * writes, and the exact effect of the few that build and remove stack frames.
 */
#include "unwind/insn.h"
#include "unwind/x86_64.h"

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	MAP_0F = 1,
	MAP_0F38 = 2,
	MAP_0F3A = 3,
	MOST_BYTES = 15,
};

/*
 * What follows each opcode, sixteen to a row:
 *   .  nothing      m  ModRM       x  not valid in 64-bit mode
 *   b  imm8         B  ModRM and imm8
 *   z  imm16 or 32  Z  ModRM and imm16 or 32
 *   w  imm16        j  rel32       v  imm16, 32 or 64       a  an address      e  imm16 and imm8
 */
// clang-format off
static const char one_byte_operands[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
	"xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbjjxb...." "x.xx..mm......mm";
static const char two_byte_operands[] =
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"jjjjjjjjjjjjjjjj" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";

/*
 * The general registers that each opcode writes. A capital is the same for a byte register.
 *   r  ModRM.reg    m  ModRM.rm    x  both    o  the opcode's low bits
 *   a  rax          i  any of rax, rcx, rdx, rsi and rdi
 */
static const char one_byte_results[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........."
	"................" "................" "...r.....r.riiii" "................"
	"Mm.m..XxMmRrmr.m" ".oooooooai.....a" "aa..iiii..iiiiii" "OOOOOOOOoooooooo"
	"Mm....Mm........" "MmMm...a.......a" "iii.aa......aa.." "......Mm......Mm";
static const char two_byte_results[] =
	"mirr............" "................" "............rr.." ".iii............"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."
	"................" "MMMMMMMMMMMMMMMM" "..i.mm.....mmm.r" "Mm.m..rrr.mmrrrr"
	"Xx...r.ioooooooo" ".......r........" "................" "................";
// clang-format on

static const uint8_t dwarf_numbers[] = { AX, CX, DX,  BX,  SP,	BP,  SI,  DI,
					 R8, R9, R10, R11, R12, R13, R14, R15 };

/* Registers are numbered as in the encoding here. */
struct x86_fields {
	uint8_t rex;
	uint8_t repeat; /* the F2 or F3 prefix */
	bool is_16_bit;
	bool has_short_address;
	bool has_segment;
	bool is_vex;
	uint8_t vex_register;
	uint8_t map;
	uint8_t opcode;

	uint8_t reg;
	uint8_t rm;
	bool is_rm_register;
	bool is_rip_relative;
	bool is_plain_memory; /* rm + displacement, with no index */
	int32_t displacement;
	int64_t immediate;
};

static uint8_t read_prefixes(struct cursor *in, struct x86_fields *f)
{
	for (;;) {
		uint8_t byte = cursor_u8(in);

		if ((byte & 0xf0) == 0x40) {
			f->rex = byte;
			continue;
		}
		if (byte == 0x66)
			f->is_16_bit = true;
		else if (byte == 0x67)
			f->has_short_address = true;
		else if (byte == 0xf2 || byte == 0xf3)
			f->repeat = byte;
		else if (byte == 0x64 || byte == 0x65)
			f->has_segment = true;
		else if (byte != 0xf0 && (byte & 0xe7) != 0x26)
			return byte;
		f->rex = 0;
	}
}

/* C5 and C4 begin VEX, and 62 begins EVEX. They hold R, X, B and the extra register inverted. */
static void read_vex(struct cursor *in, uint8_t lead, struct x86_fields *f)
{
	uint8_t first = cursor_u8(in);
	uint8_t last = lead == 0xc5 ? first & 0x7f : cursor_u8(in);

	f->is_vex = true;
	f->map = lead == 0xc5 ? MAP_0F : first & (lead == 0xc4 ? 0x1f : 7);
	f->rex = ((first ^ 0xff) >> 5 & (lead == 0xc5 ? REX_R : 7)) | (last >> 4 & REX_W);
	f->vex_register = (last ^ 0xff) >> 3 & 15;
	f->repeat = (last & 3) == 2 ? 0xf3 : (last & 3) == 3 ? 0xf2 : 0;
	if (lead == 0x62)
		cursor_u8(in);
	if (!f->map)
		cursor_fail(in);
}

static void read_opcode(struct cursor *in, struct x86_fields *f)
{
	f->opcode = read_prefixes(in, f);
	if (f->opcode == 0xc4 || f->opcode == 0xc5 || f->opcode == 0x62) {
		read_vex(in, f->opcode, f);
		f->opcode = cursor_u8(in);
	} else if (f->opcode == 0x0f) {
		f->map = MAP_0F;
		f->opcode = cursor_u8(in);
		if (f->opcode == 0x38 || f->opcode == 0x3a) {
			f->map = f->opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
			f->opcode = cursor_u8(in);
		}
	}
}

static int64_t read_signed(struct cursor *in, unsigned size)
{
	uint64_t sign_bit = UINT64_C(1) << (8 * size - 1);

	return (int64_t)((cursor_unsigned(in, size) ^ sign_bit) - sign_bit);
}

static void read_modrm(struct cursor *in, struct x86_fields *f)
{
	uint8_t modrm = cursor_u8(in);
	unsigned mode = modrm >> 6;
	unsigned base = modrm & 7;
	bool has_index = false;

	f->reg = (modrm >> 3 & 7) | (f->rex & REX_R ? 8 : 0);
	f->is_rm_register = mode == 3;
	f->is_rip_relative = mode == 0 && base == 5;
	if (mode != 3 && base == 4) {
		uint8_t sib = cursor_u8(in);

		base = sib & 7;
		has_index = (sib >> 3 & 7) != 4 || f->rex & REX_X;
	}

	bool has_no_base = mode == 0 && base == 5;

	f->rm = base | (f->rex & REX_B ? 8 : 0);
	f->is_plain_memory =
		mode != 3 && !has_index && !has_no_base && !f->has_segment && !f->has_short_address;
	if (mode == 1 || mode == 2 || has_no_base)
		f->displacement = read_signed(in, mode == 1 ? 1 : 4);
}

static void read_operands(struct cursor *in, struct x86_fields *f)
{
	bool is_wide = f->rex & REX_W;
	unsigned full_size = f->is_16_bit && !is_wide ? 2 : 4;
	int form = f->map == 0		? one_byte_operands[f->opcode]
		   : f->map == MAP_0F	? two_byte_operands[f->opcode]
		   : f->map == MAP_0F3A ? 'B'
					: 'm';

	if (form == 'm' || form == 'B' || form == 'Z')
		read_modrm(in, f);
	if (!f->map && f->opcode == 0x8f && f->reg & 7) /* AMD's XOP, which is long gone */
		form = 'x';
	if (!f->map && (f->opcode & 0xfe) == 0xf6 && (f->reg & 7) < 2) /* test */
		form = f->opcode & 1 ? 'Z' : 'B';

	// clang-format off
	switch (form) {
	case 'b': case 'B': f->immediate = read_signed(in, 1); break;
	case 'z': case 'Z': f->immediate = read_signed(in, full_size); break;
	case 'v':           f->immediate = read_signed(in, is_wide ? 8 : full_size); break;
	case 'j':           f->immediate = read_signed(in, 4); break;
	case 'w':           f->immediate = cursor_u16(in); break;
	case 'e':           f->immediate = cursor_unsigned(in, 3); break;
	case 'a':           cursor_bytes(in, f->has_short_address ? 4 : 8); break;
	case 'x':           cursor_fail(in); break;
	default:            break;
	}
	// clang-format on
}

static unsigned opcode_register(const struct x86_fields *f)
{
	return (f->opcode & 7) | (f->rex & REX_B ? 8 : 0);
}

static int one_byte_result(const struct x86_fields *f)
{
	unsigned extension = f->reg & 7;

	switch (f->opcode) {
	case 0x80 ... 0x83:
		return extension == 7 ? '.' : one_byte_results[f->opcode]; /* cmp */
	case 0xf6 ... 0xf7:
		return extension < 2 ? '.' : extension > 3 ? 'i' : one_byte_results[f->opcode];
	case 0xff:
		return extension < 2 ? 'm' : '.';
	default:
		return one_byte_results[f->opcode];
	}
}

static int two_byte_result(const struct x86_fields *f)
{
	/* With VEX, cmov's and setcc's opcodes work on mask registers, but for one kmov. */
	if (f->is_vex && (f->opcode >> 4 == 4 || f->opcode >> 4 == 9))
		return f->opcode == 0x93 ? 'r' : '.';
	if ((f->opcode == 0x7e && f->repeat) || ((f->opcode & 0xfe) == 0x2c && !f->repeat) ||
	    (f->opcode == 0xba && (f->reg & 7) == 4))
		return '.'; /* their forms for vectors, and bt */
	return two_byte_results[f->opcode];
}

/* As in the tables, and v for the extra register of VEX. */
static int result_of(const struct x86_fields *f)
{
	switch (f->map) {
	case 0:
		return one_byte_result(f);
	case MAP_0F:
		return two_byte_result(f);
	case MAP_0F38: /* crc32, movbe, adx and BMI */
		if (f->opcode == 0xf1 && !f->repeat)
			return '.';
		return f->opcode == 0xf3 ? 'v' : f->opcode >= 0xf0 ? 'r' : '.';
	case MAP_0F3A: /* pextr and rorx */
		return (f->opcode & 0xfc) == 0x14 ? 'm' : f->opcode == 0xf0 ? 'r' : '.';
	default:
		return '.';
	}
}

/* Without a REX prefix, byte registers 4 to 7 are ah, ch, dh and bh. */
static uint32_t register_bit(const struct x86_fields *f, unsigned number, bool is_byte)
{
	return 1U << dwarf_numbers[is_byte && !f->rex ? number & 3 : number];
}

static uint32_t written_registers(const struct x86_fields *f)
{
	int result = result_of(f);
	bool is_byte = result >= 'A' && result <= 'Z';
	uint32_t reg = register_bit(f, f->reg, is_byte);
	uint32_t rm = f->is_rm_register ? register_bit(f, f->rm, is_byte) : 0;
	uint32_t extra = f->is_vex ? register_bit(f, f->vex_register, false) : 0;
	bool is_mulx = f->map == MAP_0F38 && f->opcode == 0xf6;
	bool is_exchange = !f->map && (f->opcode & 0xf8) == 0x90;

	// clang-format off
	switch (result) {
	case 'r': case 'R': return reg | (is_mulx ? extra : 0);
	case 'm': case 'M': return rm;
	case 'x': case 'X': return reg | rm;
	case 'o': case 'O': return register_bit(f, opcode_register(f), is_byte) | is_exchange << AX;
	case 'v':           return extra;
	case 'a':           return 1 << AX;
	case 'i':           return 1 << AX | 1 << CX | 1 << DX | 1 << SI | 1 << DI;
	default:            return 0;
	}
	// clang-format on
}

static void push(struct insn *insn, unsigned reg)
{
	insn_add_effect(insn, EFFECT_STORE, reg, SP, -STACK_WORD_BYTES);
	insn_add_effect(insn, EFFECT_SET, SP, SP, -STACK_WORD_BYTES);
}

static void pop(struct insn *insn, unsigned reg)
{
	if (reg != NO_REGISTER)
		insn_add_effect(insn, EFFECT_LOAD, reg, SP, 0);
	if (reg != SP)
		insn_add_effect(insn, EFFECT_SET, SP, SP, STACK_WORD_BYTES);
}

static void describe_pushes(const struct x86_fields *f, struct insn *insn)
{
	switch (f->opcode) {
	case 0x50 ... 0x57:
		push(insn, dwarf_numbers[opcode_register(f)]);
		break;
	case 0x58 ... 0x5f:
		pop(insn, dwarf_numbers[opcode_register(f)]);
		break;
	case 0xff:
		if ((f->reg & 7) == 6)
			push(insn, NO_REGISTER);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(insn, NO_REGISTER);
		break;
	case 0x8f:
	case 0x9d:
		pop(insn, f->is_rm_register ? dwarf_numbers[f->rm] : NO_REGISTER);
		break;
	case 0xc8: /* enter */
		insn_add_effect(insn, EFFECT_STORE, BP, SP, -STACK_WORD_BYTES);
		insn_add_effect(insn, EFFECT_SET, BP, SP, -STACK_WORD_BYTES);
		insn_add_effect(insn, EFFECT_SET, SP, BP, -(int32_t)(f->immediate & 0xffff));
		break;
	case 0xc9: /* leave */
		insn_add_effect(insn, EFFECT_SET, SP, BP, 0);
		pop(insn, BP);
		break;
	default:
		break;
	}
}

/* Operations of 64 bits on two registers. Bit 1 of the opcode says which is the destination. */
static void describe_register_pair(const struct x86_fields *f, struct insn *insn)
{
	unsigned to = dwarf_numbers[f->opcode & 2 ? f->reg : f->rm];
	unsigned from = dwarf_numbers[f->opcode & 2 ? f->rm : f->reg];
	unsigned operation = f->opcode & ~2U;

	if (operation == 0x89)
		insn_add_effect(insn, EFFECT_SET, to, from, 0);
	else if (operation == 0x01 || operation == 0x29)
		insn_add_effect(insn, operation == 0x01 ? EFFECT_ADD : EFFECT_SUBTRACT, to, to,
				from);
	else if (operation == 0x39 && (to == SP || from == SP))
		insn_add_effect(insn, EFFECT_COMPARE, to == SP ? from : to, SP, 0);
}

static void describe_moves(const struct x86_fields *f, struct insn *insn)
{
	unsigned reg = dwarf_numbers[f->reg];
	unsigned rm = dwarf_numbers[f->rm];
	unsigned extension = f->reg & 7;
	bool is_small = f->immediate >= 0 && f->immediate <= INT32_MAX;

	if ((f->opcode & 0xf8) == 0xb8 && is_small) {
		insn_add_effect(insn, EFFECT_SET, dwarf_numbers[opcode_register(f)], NO_REGISTER,
				f->immediate);
	} else if ((f->opcode & 0xfd) == 0x31 && f->is_rm_register && reg == rm) {
		insn_add_effect(insn, EFFECT_SET, reg, NO_REGISTER, 0);
	} else if (!(f->rex & REX_W)) {
		return;
	} else if (f->is_plain_memory) {
		if (f->opcode == 0x89 || f->opcode == 0x8b || f->opcode == 0x8d)
			insn_add_effect(insn,
					f->opcode == 0x89   ? EFFECT_STORE
					: f->opcode == 0x8b ? EFFECT_LOAD
							    : EFFECT_SET,
					reg, rm, f->displacement);
	} else if (f->is_rm_register && (f->opcode == 0x81 || f->opcode == 0x83)) {
		if (extension == 0 || extension == 5) /* add and sub */
			insn_add_effect(insn, EFFECT_SET, rm, rm,
					(int32_t)(extension ? -f->immediate : f->immediate));
	} else if (f->is_rm_register) {
		describe_register_pair(f, insn);
	}
}

/* `rest` is the code after the call. */
static void describe_direct_call(const struct x86_fields *f, struct cursor rest, struct insn *insn)
{
	static const uint8_t pause_and_lfence[] = { 0xf3, 0x90, 0x0f, 0xae, 0xe8 };
	const uint8_t *next = cursor_bytes(&rest, sizeof(pause_and_lfence));

	if (!f->immediate && next && (*next & 0xf8) == 0x58) { /* it only pops its own address */
		push(insn, NO_REGISTER);
	} else if (next && !memcmp(next, pause_and_lfence, sizeof(pause_and_lfence))) {
		insn->flow = INSN_JUMP; /* a retpoline */
	} else {
		insn->flow = INSN_CALL;
		insn->target = insn_end(insn) + f->immediate;
	}
}

static void describe_flow(const struct x86_fields *f, struct cursor rest, struct insn *insn)
{
	unsigned extension = f->reg & 7;

	switch (f->map << 8 | f->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		insn->flow = INSN_BRANCH;
		insn->target = insn_end(insn) + f->immediate;
		break;
	case 0xe9:
	case 0xeb:
		insn->flow = INSN_JUMP;
		insn->target = insn_end(insn) + f->immediate;
		break;
	case 0xe8:
		describe_direct_call(f, rest, insn);
		break;
	case 0xff:
		if (extension == 2 || extension == 3)
			insn->flow = INSN_CALL;
		else if (extension == 4 || extension == 5)
			insn->flow = f->is_rip_relative ? INSN_TAIL_CALL : INSN_JUMP;
		break;
	case 0xc2:
	case 0xc3:
		insn->flow = INSN_RETURN;
		insn->popped_bytes = f->immediate;
		break;
	case 0x105:
		insn->flow = INSN_SYSCALL;
		insn->clobbered = 1 << AX | 1 << CX | 1 << R11;
		break;
	case 0xcc: /* int3 */
		insn->is_padding = true;
		insn->flow = INSN_TRAP;
		break;
	case 0xca ... 0xcb: /* far returns, iret, hlt and the three ud */
	case 0xcf:
	case 0xf4:
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		insn->flow = INSN_TRAP;
		break;
	case 0x90:
	case 0x11f:
		insn->is_padding = !f->repeat;
		break;
	default:
		break;
	}
}

bool x86_64_decode(struct cursor code, struct insn *insn)
{
	struct cursor in = cursor_over(code.at, code.left < MOST_BYTES ? code.left : MOST_BYTES);
	struct x86_fields fields = { 0 };

	read_opcode(&in, &fields);
	read_operands(&in, &fields);
	if (in.failed)
		return false;
	insn->length = in.at - code.at;
	insn->return_register = NO_REGISTER;
	cursor_bytes(&code, insn->length);
	if (!fields.is_vex)
		describe_flow(&fields, code, insn);
	if (!fields.map && (!fields.is_16_bit || fields.rex & REX_W)) {
		describe_pushes(&fields, insn);
		if (!insn->effect_count)
			describe_moves(&fields, insn);
	}
	if (!insn->effect_count)
		insn->clobbered |= written_registers(&fields);
	return true;
}
