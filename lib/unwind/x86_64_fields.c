/* Splits an x86 instruction into its fields, and so finds its length. */
#include "unwind/x86_64.h"

enum {
	MOST_BYTES = 15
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
// clang-format on

static uint8_t read_prefixes(struct cursor *in, struct x86_fields *f)
{
	for (;;) {
		uint8_t byte = cursor_u8(in);

		if ((byte & 0xf0) == 0x40 && !f->is_i386) {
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
	if (f->is_i386) {
		f->rex = 0;
		f->vex_register &= 7;
	}
	if (f->is_i386 && first >> 6 != 3) /* lds, les and bound, which no compiler uses */
		cursor_fail(in);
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
	f->is_rip_relative = mode == 0 && base == 5 && !f->is_i386;
	if (mode != 3 && base == 4) {
		uint8_t sib = cursor_u8(in);

		base = sib & 7;
		has_index = (sib >> 3 & 7) != 4 || f->rex & REX_X;
	}
	f->has_no_base = mode == 0 && base == 5;
	f->rm = base | (f->rex & REX_B ? 8 : 0);
	f->is_plain_memory = mode != 3 && !has_index && !f->has_no_base && !f->has_segment &&
			     !f->has_short_address;
	f->is_absolute = f->is_i386 && f->has_no_base && !has_index;
	if (f->is_i386 && f->has_short_address && mode != 3) /* 16-bit addressing */
		cursor_fail(in);
	if (mode == 1 || mode == 2 || f->has_no_base)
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

	/* inc, dec, pusha, popa, and the pushes and pops of segment registers */
	if (f->is_i386 && !f->map && form == 'x' && f->opcode <= 0x61)
		form = '.';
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
	case 'a':           cursor_bytes(in, (f->is_i386 ? 4 : 8) >> f->has_short_address); break;
	case 'x':           cursor_fail(in); break;
	default:            break;
	}
	// clang-format on
}

static bool read_fields(struct cursor *in, bool is_i386, struct x86_fields *out)
{
	struct cursor bytes = cursor_over(in->at, in->left < MOST_BYTES ? in->left : MOST_BYTES);

	*out = (struct x86_fields){ .is_i386 = is_i386 };
	read_opcode(&bytes, out);
	read_operands(&bytes, out);
	if (bytes.failed)
		cursor_fail(in);
	else
		cursor_bytes(in, bytes.at - in->at);
	return !bytes.failed;
}

bool x86_64_read_fields(struct cursor *in, struct x86_fields *out)
{
	return read_fields(in, false, out);
}

bool i386_read_fields(struct cursor *in, struct x86_fields *out)
{
	return read_fields(in, true, out);
}
