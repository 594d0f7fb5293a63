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
};

static bool is_arm_exit(uint32_t word)
{
	return (word & 0xfffffff0) == 0xe12fff10 || /* bx */
	       (word & 0xffff8000) == 0xe8bd8000 || /* pop with pc */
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
	       word >> 16 == THUMB_BX_LR || word >> 24 == 0xbd;
}

static bool is_arm_entry(uint32_t word)
{
	return (word & 0xffffc000) == 0xe92d4000 || word == 0xe52de004; /* push with lr */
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
	switch (word >> 24) {
	case 0xe1 ... 0xe5:
		return 5;
	case 0xe0:
	case 0xe6 ... 0xef:
		return 1;
	case 0x40 ... 0x7f: /* conditions that compilers seldom use */
		return -6;
	default:
		/* A conditional branch of common length. */
		return (word & 0x0eff0000) == 0x0aff0000 || (word & 0x0efff000) == 0x0a000000 ? 3
											      : -2;
	}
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
