/* The format is that of the Exception Handling ABI for the Arm Architecture. */
#include "unwind/exidx.h"

#include "unwind/arm.h"

enum {
	ROW_BYTES = 8,
	CANNOT_UNWIND = 1,
	FINISH = 0xb0,
	VECTOR_BYTES = 8,
	MOST_PROGRAM_BYTES = 64, /* real ones have a dozen at most */
};

#define IS_COMPACT 0x80000000U

/* The unwinding instructions of an entry, in the order in which they run. */
struct exidx_program {
	uint8_t bytes[MOST_PROGRAM_BYTES];
	size_t size;
};

/* The "virtual stack pointer" is a register plus an offset. */
struct exidx_frame {
	unsigned base;
	int64_t offset;
	uint32_t saved; /* a bit for each register */
	int64_t saved_at[ARM_PC + 1];
};

static struct cursor cursor_at(const struct arm_exidx *tables, uint64_t address, size_t size)
{
	return elf_span_cursor(&tables->segment, address - tables->segment.address, size);
}

/* 0 if it cannot be read. */
static uint32_t word_at(const struct arm_exidx *tables, uint64_t address)
{
	struct cursor in = cursor_at(tables, address, ARM_WORD_BYTES);

	return cursor_u32(&in);
}

/* Follows the 31-bit offset that is stored at an address. */
static uint32_t follow(const struct arm_exidx *tables, uint64_t address)
{
	return (uint32_t)address + (uint32_t)insn_signed_bits(word_at(tables, address), 0, 31);
}

/* The address of the second word of the last row that starts by address, or 0. */
static uint64_t search(const struct arm_exidx *tables, uint64_t address)
{
	uint64_t low = 0;

	for (uint64_t high = tables->index_bytes / ROW_BYTES; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if ((follow(tables, tables->index_address + middle * ROW_BYTES) & ~1U) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? tables->index_address + low * ROW_BYTES - ARM_WORD_BYTES : 0;
}

static void append(struct exidx_program *program, uint32_t word, unsigned count)
{
	while (count--)
		program->bytes[program->size++] = word >> 8 * count;
}

static bool read_program(const struct arm_exidx *tables, uint64_t at, struct exidx_program *out)
{
	uint32_t word = word_at(tables, at);
	size_t more_words = 0;

	if (word == CANNOT_UNWIND || !word)
		return false;
	if (!(word & IS_COMPACT)) {
		at = follow(tables, at);
		word = word_at(tables, at);
	}
	if (!word || word >> 24 > 0x82)
		return false;
	if (!(word & IS_COMPACT)) { /* a personality routine; gcc's and clang's share a layout */
		at += ARM_WORD_BYTES;
		word = word_at(tables, at);
		more_words = word >> 24;
		append(out, word, 3);
	} else if (word >> 24 == 0x80) {
		append(out, word, 3);
	} else {
		more_words = insn_bits(word, 16, 8);
		append(out, word, 2);
	}
	if (more_words >= MOST_PROGRAM_BYTES / ARM_WORD_BYTES)
		return false;

	struct cursor rest = cursor_at(tables, at, (1 + more_words) * ARM_WORD_BYTES);

	for (cursor_u32(&rest); rest.left;)
		append(out, cursor_u32(&rest), ARM_WORD_BYTES);
	return !rest.failed;
}

/* A popped sp is that of a signal frame or of an APCS frame, which the instructions explain. */
static bool pop(struct exidx_frame *frame, uint32_t registers)
{
	for (uint32_t left = registers; left; left &= left - 1) {
		frame->saved_at[__builtin_ctz(left)] = frame->offset;
		frame->offset += ARM_WORD_BYTES;
	}
	frame->saved |= registers;
	return registers && !(registers >> ARM_SP & 1);
}

/* False for an instruction that refuses, is reserved, or does not fit a rule. */
static bool run(struct exidx_frame *frame, unsigned operation, struct cursor *in)
{
	unsigned low = operation & 7;

	switch (operation) {
	case 0x00 ... 0x7f:
		frame->offset +=
			((int64_t)(operation & 0x3f) * 4 + 4) * (operation < 0x40 ? 1 : -1);
		return true;
	case 0x80 ... 0x8f:
		return pop(frame, ((operation & 15) << 8 | cursor_u8(in)) << 4);
	case 0x90 ... 0x9c:
		frame->base = operation & 15;
		frame->offset = 0;
		return !frame->saved;
	case 0xa0 ... 0xaf:
		return pop(frame, ((2U << low) - 1) << 4 | insn_bits(operation, 3, 1) << ARM_LR);
	case 0xb1:
		low = cursor_u8(in);
		return low < 16 && pop(frame, low);
	case 0xb2:
		frame->offset += 0x204 + (int64_t)(uint32_t)cursor_uleb(in) * 4;
		return true;
	case 0xb3: /* vector registers; this form and the next have one more word */
	case 0xc8 ... 0xc9:
		frame->offset +=
			((cursor_u8(in) & 15) + 1) * VECTOR_BYTES + (operation == 0xb3) * 4;
		return true;
	case 0xb8 ... 0xbf:
	case 0xd0 ... 0xd7:
		frame->offset += (low + 1) * VECTOR_BYTES + (operation < 0xc0) * 4;
		return true;
	default:
		return false;
	}
}

static struct location location_of(const struct exidx_frame *frame, unsigned number)
{
	return (struct location){ .kind = LOCATION_AT_CFA,
				  .offset = frame->saved_at[number] - frame->offset,
				  .number = number };
}

bool exidx_find_rule(const struct arm_exidx *tables, uint64_t address, struct unwind_rule *out)
{
	struct exidx_program program = { 0 };
	struct exidx_frame frame = { ARM_SP };
	uint64_t row = search(tables, address);

	if (!row || !read_program(tables, row, &program))
		return false;
	for (struct cursor in = cursor_over(program.bytes, program.size); in.left;) {
		unsigned operation = cursor_u8(&in);

		if (operation == FINISH)
			break;
		if (!run(&frame, operation, &in) || in.failed)
			return false;
	}
	/* A function that has not saved lr makes no call, so its rule is never known to hold. */
	if (frame.saved >> ARM_LR != 1)
		return false;
	out->cfa = (struct location){ .kind = LOCATION_IS_REGISTER,
				      .base = frame.base,
				      .offset = frame.offset };
	out->return_address = location_of(&frame, ARM_LR);
	out->flags = RULE_AT_CALLS;
	out->count = 0;
	for (uint32_t left = frame.saved & arch_arm.callee_saved; left; left &= left - 1)
		out->saved[out->count++] = location_of(&frame, __builtin_ctz(left));
	return true;
}
