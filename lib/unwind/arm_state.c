/*
 * Tells Thumb code from ARM code. Most ARM instructions have the condition "always" in their top
 * four bits, and few words of Thumb code have that. Only the words that surely belong to the
 * function count: a table of constants or code of the other kind may lie beyond its ends.
 */
#include <stdlib.h>

#include "unwind/arm.h"

enum {
	WINDOW_WORDS = CODE_WINDOW_BYTES / ARM_WORD_BYTES,
	DECISIVE = 48,

	THUMB_BX_LR = 0x4770,
	THUMB_BX_PC = 0x4778,
	THUMB_WIDE_POP = 0xe8bd,
};

/*
 * Compilers save r4 and those above it in order, and a few lower ones for alignment. The top half
 * of a push or pop is the same in both sets, so in Thumb code the low half is another instruction.
 */
static bool is_usual_list(uint32_t word)
{
	unsigned saved = insn_bits(word, 4, 7);
	unsigned lower = word & 15;

	return !(word & 0x3000) && !(saved & (saved + 1)) && (lower == 8 || !(lower & (lower + 1)));
}

static bool is_arm_exit(uint32_t word)
{
	return (word & 0xfffffff0) == 0xe12fff10 ||			     /* bx */
	       ((word & 0xffffc000) == 0xe8bd8000 && is_usual_list(word)) || /* pop with pc */
	       word == 0xe49df004 || word == 0xe1a0f00e ||
	       (word & 0xfffff000) == 0xe5bcf000 ||	      /* a PLT stub's jump */
	       word >> 16 == 0xeaff || word >> 12 == 0xea000; /* a branch of common length */
}

static bool has_thumb_exit(uint32_t word)
{
	unsigned low = word & 0xffff;

	if (word >> 28 == 0xe && word >> 24 <= 0xe5)
		return false;
	return low == THUMB_BX_LR || low == THUMB_BX_PC || low >> 8 == 0xbd ||
	       low == THUMB_WIDE_POP ||
	       (word >> 16 == THUMB_WIDE_POP && !is_usual_list(word) && word & 0x3000) ||
	       word >> 16 == THUMB_BX_LR || word >> 24 == 0xbd;
}

static bool is_arm_entry(uint32_t word)
{
	return ((word & 0xffffc000) == 0xe92d4000 && is_usual_list(word)) ||
	       word == 0xe52de004; /* push with lr */
}

/*
 * With a condition: the loads, stores, sums, moves and comparisons that copying loops are made of.
 */
static bool is_common_operation(uint32_t word)
{
	static const uint8_t operations[] = {
		0x0c, 0x0d, 0x12, 0x15, 0x1a, 0x24, 0x25, 0x28, 0x35,
		0x3a, 0x48, 0x49, 0x4c, 0x4d, 0x58, 0x59, 0x8a, 0x8b
	};

	return word >> 29 != 3 && word >> 28 != 0xf &&
	       memchr(operations, (int)insn_bits(word, 20, 8), sizeof(operations));
}

/* Roughly the binary logarithm of the odds that a word is ARM code. */
static int evidence(uint32_t word)
{
	if (!word) /* padding, or code that cannot be read */
		return 0;
	if (is_arm_exit(word) || is_arm_entry(word) || word >> 16 == 0xebff)
		return 8;
	if (has_thumb_exit(word))
		return -8;
	if (word >> 24 >= 0xe1 && word >> 24 <= 0xe5)
		return 5;
	if (word >> 28 == 0xe)
		return word >> 24 == 0xe7 || word >> 24 == 0xe0 ? 0 : 1;
	/* A conditional branch of common length, and pld. */
	if ((word & 0x0eff8000) == 0x0aff8000 || (word & 0x0efff000) == 0x0a000000 ||
	    (word & 0xff70f000) == 0xf550f000)
		return 3;
	if ((word & 0xff900f0d) == 0xf400070d || (word & 0xff90070d) == 0xf400020d) /* vld1, vst1 */
		return 4;
	if ((word & 0xf000) == 0xf000 || (word & 0xf000) == 0xd000) /* it would write pc or sp */
		return -6;
	if (is_common_operation(word))
		return 1;
	return word >> 30 == 1 ? -6 : word >> 25 == 0x79 ? -1 : -3;
}

static uint32_t word_at(const struct code_window *code, int index)
{
	return code_window_u32(code, index * ARM_WORD_BYTES);
}

bool arm_is_thumb_code(const struct code_window *code)
{
	int score = 0;

	if (code->address % ARM_WORD_BYTES)
		return true;
	/* Nearer words weigh more: a call that never returns is an end that does not show. */
	for (int index = 0; index < WINDOW_WORDS; index++) {
		uint32_t word = word_at(code, index);

		score += evidence(word) * (WINDOW_WORDS - index);
		if (is_arm_exit(word) || has_thumb_exit(word))
			break;
	}
	if (is_arm_entry(word_at(code, 0)))
		return false;
	for (int index = -1; index >= -WINDOW_WORDS && abs(score) < DECISIVE; index--) {
		uint32_t word = word_at(code, index);

		if (is_arm_exit(word) || has_thumb_exit(word))
			break;
		score += evidence(word) * (WINDOW_WORDS + 1 + index) / 2;
		if (is_arm_entry(word))
			break;
	}
	return score < 0;
}
