/* From the bytecode that an interpreted or a baseline frame runs, to its function and line. */
#pragma once

#include "runtime/v8/positions.h"
#include "runtime/v8/residence.h"
#include "runtime/v8/shared_info.h"

enum {
	V8_BYTECODE_LINKS = 3 /* the pointers that follow a BytecodeArray's length */
};

struct v8_bytecode {
	struct v8_function function;
	struct v8_positions lines;
	struct v8_residence residence;
	uint32_t size;
	uint64_t links[V8_BYTECODE_LINKS]; /* to know it again */
};

struct v8_bytecode_row {
	uint64_t key; /* a BytecodeArray */
	struct v8_bytecode *bytecode;
};

struct v8_bytecodes {
	struct v8_scripts scripts;
	TABLE(struct v8_bytecode_row) table;
};

/*
 * The bytecode that was at `pointer` at the time of the sample, or NULL. Unless the word is known
 * to be the frame's bytecode, and no leftover of an older frame, the closure must confirm it.
 */
const struct v8_bytecode *v8_bytecode_find(struct v8_heap *heap, struct v8_bytecodes *bytecodes,
					   uint64_t pointer, uint64_t closure, bool is_certain);
bool v8_closure_has_bytecode(struct v8_heap *heap, uint64_t closure, uint64_t pointer);
/* A negative offset stands for the function's entry. */
struct managed_place v8_bytecode_place(const struct v8_bytecode *bytecode, int64_t offset);

void v8_bytecodes_forget(struct v8_bytecodes *bytecodes);
