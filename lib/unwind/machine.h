/* The state of a thread, as far as unwinding needs it. */
#pragma once

#include "base/cursor.h"

enum {
	UNWIND_REGISTERS = 32,
	NO_REGISTER = 0xff,
	STACK_WORD_BYTES = 8, /* of a 64-bit process */
};

/*
 * Within the unwinder, an address in Thumb code has this bit set. The processor uses the lowest bit
 * for that, which would spoil all arithmetic. Frames and registers never have it.
 */
#define THUMB_CODE (UINT64_C(1) << 32)

/* The general registers, by DWARF number. */
struct registers {
	uint64_t pc;
	uint32_t known; /* a bit for each */
	uint64_t values[UNWIND_REGISTERS];
};

/* The bytes of a stack from `start`, its stack pointer, up. */
struct stack_copy {
	uint64_t start;
	const uint8_t *bytes;
	size_t size;
	bool is_32_bit; /* its words are; `unwind` sets this itself */
};

static inline bool register_is_known(const struct registers *registers, uint64_t number)
{
	return number < UNWIND_REGISTERS && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1U << number;
}

/* False outside the copy. */
static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *out)
{
	struct cursor in = cursor_over(stack->bytes, stack->size);

	cursor_bytes(&in, address - stack->start);
	*out = stack->is_32_bit ? cursor_u32(&in) : cursor_u64(&in);
	return !in.failed;
}
