/* The tables that lead from an offset in bytecode or machine code to the source. */
#pragma once

#include "runtime/v8/heap.h"

enum {
	V8_NOT_INLINED = -1,
	V8_OPERAND_SCALES = 3,
};

struct v8_position {
	int32_t code_offset;
	/*
	 * First a position in the source, and then its line. In baseline code, a bytecode's offset.
	 */
	int32_t value;
	int32_t inlining; /* the inlined call that it is in */
};

/* In order of code offset. */
struct v8_positions {
	struct v8_position *items;
	size_t count;
};

/* How long each bytecode is, for operands of one, two and four bytes. */
struct v8_bytecode_sizes {
	uint8_t bytes[V8_OPERAND_SCALES * 256];
	size_t count; /* of bytecodes; 0 if they are not known */
};

/* Unpacks a SourcePosition. Its code offset is 0. */
struct v8_position v8_position_unpack(uint64_t packed);

/* Both give an empty table if there is none. */
struct v8_positions v8_positions_read(struct v8_heap *heap, uint64_t table);
struct v8_positions v8_positions_read_baseline(struct v8_heap *heap, uint64_t table,
					       uint64_t bytecode,
					       const struct v8_bytecode_sizes *sizes);

/*
 * When V8 throws away optimized code that is on a stack, it turns each return address into that of
 * an exit at the end of the code. This gives each exit, less one, the position of its call.
 * `table` is the address of the safepoints. False if they cannot be read.
 */
bool v8_positions_read_exits(struct v8_heap *heap, uint64_t table, bool is_maglev,
			     const struct v8_positions *calls, struct v8_positions *out);

/* The last one at or before an offset, or NULL. */
const struct v8_position *v8_positions_find(const struct v8_positions *positions,
					    int64_t code_offset);
