/*
 * What an x86-64 or i386 instruction does: where it goes, the general registers that it writes, and
 * the exact effect of the few that build and remove stack frames.
 */
#include "unwind/insn.h"
#include "unwind/x86_64.h"

/*
 * The general registers that each opcode writes. A capital is the same for a byte register.
 *   r  ModRM.reg    m  ModRM.rm    x  both    o  the opcode's low bits
 *   a  rax          i  any of rax, rcx, rdx, rsi and rdi
 */
// clang-format off
static const char one_byte_results[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........."
	"oooooooooooooooo" "................" "...r.....r.riiii" "................"
	"Mm.m..XxMmRrmr.m" ".oooooooai.....a" "aa..iiii..iiiiii" "OOOOOOOOoooooooo"
	"Mm....Mm........" "MmMm...a.......a" "iii.aa......aa.." "......Mm......Mm";
static const char two_byte_results[] =
	"mirr............" "................" "............rr.." ".iii............"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."
	"................" "MMMMMMMMMMMMMMMM" "..i.mm.....mmm.r" "Mm.m..rrr.mmrrrr"
	"Xx...r.ioooooooo" ".......r........" "................" "................";
// clang-format on

/* In the encoding. */
// clang-format off
enum { ENCODED_BX = 3, ENCODED_SP, ENCODED_BP };
// clang-format on

static unsigned dwarf_number(const struct x86_fields *f, unsigned encoded)
{
	static const uint8_t numbers[] = { AX, CX, DX,	BX,  SP,  BP,  SI,  DI,
					   R8, R9, R10, R11, R12, R13, R14, R15 };

	return f->is_i386 ? encoded : numbers[encoded];
}

static unsigned sp_of(const struct x86_fields *f)
{
	return dwarf_number(f, ENCODED_SP);
}

static unsigned bp_of(const struct x86_fields *f)
{
	return dwarf_number(f, ENCODED_BP);
}

static int32_t word_bytes(const struct x86_fields *f)
{
	return f->is_i386 ? 4 : 8;
}

/* Modulo the size of an address. */
static uint64_t direct_target(const struct x86_fields *f, const struct insn *insn)
{
	uint64_t target = insn_end(insn) + f->immediate;

	return f->is_i386 ? (uint32_t)target : target;
}

/*
 * rax, rcx, rdx, rsi and rdi. i386 code keeps values in the last two, and only its string
 * instructions change them.
 */
static uint32_t implicit_results(const struct x86_fields *f)
{
	uint32_t pointers = 1U << dwarf_number(f, 6) | 1U << dwarf_number(f, 7);
	bool is_string = !f->map && f->opcode >> 4 == 0xa;

	return 1 << AX | 1 << CX | 1 << DX | (is_string || !f->is_i386 ? pointers : 0);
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
	return 1U << dwarf_number(f, is_byte && !f->rex ? number & 3 : number);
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
	case 'i':           return implicit_results(f);
	default:            return 0;
	}
	// clang-format on
}

static void push(const struct x86_fields *f, struct insn *insn, unsigned reg)
{
	insn_add_effect(insn, EFFECT_STORE, reg, sp_of(f), -word_bytes(f));
	insn_add_effect(insn, EFFECT_SET, sp_of(f), sp_of(f), -word_bytes(f));
}

static void pop(const struct x86_fields *f, struct insn *insn, unsigned reg)
{
	if (reg != NO_REGISTER)
		insn_add_effect(insn, EFFECT_LOAD, reg, sp_of(f), 0);
	if (reg != sp_of(f))
		insn_add_effect(insn, EFFECT_SET, sp_of(f), sp_of(f), word_bytes(f));
}

static void describe_pushes(const struct x86_fields *f, struct insn *insn)
{
	switch (f->opcode) {
	case 0x50 ... 0x57:
		push(f, insn, dwarf_number(f, opcode_register(f)));
		break;
	case 0x58 ... 0x5f:
		pop(f, insn, dwarf_number(f, opcode_register(f)));
		break;
	case 0xff:
		if ((f->reg & 7) == 6)
			push(f, insn, NO_REGISTER);
		break;
	case 0x06: /* of a segment register */
	case 0x0e:
	case 0x16:
	case 0x1e:
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(f, insn, NO_REGISTER);
		break;
	case 0x07:
	case 0x17:
	case 0x1f:
	case 0x8f:
	case 0x9d:
		pop(f, insn, f->is_rm_register ? dwarf_number(f, f->rm) : NO_REGISTER);
		break;
	case 0x60: /* pusha */
		for (int32_t reg = 0; reg < 8; reg++)
			insn_add_effect(insn, EFFECT_STORE, reg, sp_of(f), -4 - 4 * reg);
		insn_add_effect(insn, EFFECT_SET, sp_of(f), sp_of(f), -32);
		break;
	case 0x61: /* popa */
		for (int32_t reg = 0; reg < 8; reg++)
			if (reg != ENCODED_SP)
				insn_add_effect(insn, EFFECT_LOAD, reg, sp_of(f), 28 - 4 * reg);
		insn_add_effect(insn, EFFECT_SET, sp_of(f), sp_of(f), 32);
		break;
	case 0xc8: /* enter */
		insn_add_effect(insn, EFFECT_STORE, bp_of(f), sp_of(f), -word_bytes(f));
		insn_add_effect(insn, EFFECT_SET, bp_of(f), sp_of(f), -word_bytes(f));
		insn_add_effect(insn, EFFECT_SET, sp_of(f), bp_of(f),
				-(int32_t)(f->immediate & 0xffff));
		break;
	case 0xc9: /* leave */
		insn_add_effect(insn, EFFECT_SET, sp_of(f), bp_of(f), 0);
		pop(f, insn, bp_of(f));
		break;
	default:
		break;
	}
}

/* Operations on whole words in two registers. Bit 1 of the opcode says which is the destination. */
static void describe_register_pair(const struct x86_fields *f, struct insn *insn)
{
	unsigned to = dwarf_number(f, f->opcode & 2 ? f->reg : f->rm);
	unsigned from = dwarf_number(f, f->opcode & 2 ? f->rm : f->reg);
	unsigned operation = f->opcode & ~2U;

	if (operation == 0x89)
		insn_add_effect(insn, EFFECT_SET, to, from, 0);
	else if (operation == 0x01 || operation == 0x29)
		insn_add_effect(insn, operation == 0x01 ? EFFECT_ADD : EFFECT_SUBTRACT, to, to,
				from);
	else if (operation == 0x39 && (to == sp_of(f) || from == sp_of(f)))
		insn_add_effect(insn, EFFECT_COMPARE, to == sp_of(f) ? from : to, sp_of(f), 0);
}

static void describe_moves(const struct x86_fields *f, struct insn *insn)
{
	unsigned reg = dwarf_number(f, f->reg);
	unsigned rm = dwarf_number(f, f->rm);
	unsigned extension = f->reg & 7;
	bool is_small = f->immediate >= 0 && f->immediate <= INT32_MAX;

	if ((f->opcode & 0xf8) == 0xb8 && is_small) {
		insn_add_effect(insn, EFFECT_SET, dwarf_number(f, opcode_register(f)), NO_REGISTER,
				f->immediate);
	} else if ((f->opcode & 0xfd) == 0x31 && f->is_rm_register && reg == rm) {
		insn_add_effect(insn, EFFECT_SET, reg, NO_REGISTER, 0);
	} else if (!f->is_i386 && !(f->rex & REX_W)) {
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

	if (!f->immediate && next &&
	    (f->is_i386 || (*next & 0xf8) == 0x58)) { /* it only gets its own address */
		push(f, insn, NO_REGISTER);
	} else if (next && !memcmp(next, pause_and_lfence, sizeof(pause_and_lfence))) {
		insn->flow = INSN_JUMP; /* a retpoline */
	} else {
		insn->flow = INSN_CALL;
		insn->target = direct_target(f, insn);
	}
}

/* As a PLT stub does. On i386 one that is position-independent has the GOT's address in ebx. */
static bool jumps_through_slot(const struct x86_fields *f)
{
	return f->is_rip_relative || f->is_absolute ||
	       (f->is_i386 && f->is_plain_memory && f->rm == ENCODED_BX && f->displacement >= 12);
}

static void describe_flow(const struct x86_fields *f, struct cursor rest, struct insn *insn)
{
	unsigned extension = f->reg & 7;

	switch (f->map << 8 | f->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		insn->flow = INSN_BRANCH;
		insn->target = direct_target(f, insn);
		break;
	case 0xe9:
	case 0xeb:
		insn->flow = INSN_JUMP;
		insn->target = direct_target(f, insn);
		break;
	case 0xe8:
		describe_direct_call(f, rest, insn);
		break;
	case 0xff:
		if (extension == 2 || extension == 3)
			insn->flow = INSN_CALL;
		else if (extension == 4 || extension == 5)
			insn->flow = jumps_through_slot(f) ? INSN_TAIL_CALL : INSN_JUMP;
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
	case 0xcd:
		if (f->is_i386 && (uint8_t)f->immediate == 0x80) {
			insn->flow = INSN_SYSCALL;
			insn->clobbered = 1 << AX;
		}
		break;
	case 0x8d: /* lea 0(%esi), %esi is i386's long nop */
		insn->is_padding =
			f->is_i386 && f->is_plain_memory && f->reg == f->rm && !f->displacement;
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

static bool decode(bool (*read_fields)(struct cursor *, struct x86_fields *), struct cursor code,
		   struct insn *insn)
{
	const uint8_t *start = code.at;
	struct x86_fields fields;

	if (!read_fields(&code, &fields))
		return false;
	insn->length = code.at - start;
	insn->return_register = NO_REGISTER;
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

bool x86_64_decode(struct cursor code, struct insn *insn)
{
	return decode(x86_64_read_fields, code, insn);
}

bool i386_decode(struct cursor code, struct insn *insn)
{
	return decode(i386_read_fields, code, insn);
}
