/* From an address in the machine code that V8 has compiled, to functions and lines. */
#pragma once

#include "runtime/v8/bytecode.h"

enum v8_code_kind {
	V8_CODE_OTHER,
	V8_CODE_REGEXP,
	V8_CODE_BASELINE,
	V8_CODE_OPTIMIZED, /* by Maglev or TurboFan */
};

struct v8_inlining {
	struct v8_function function; /* all zeroes if it could not be read */
	struct v8_position call;
};

struct v8_code {
	uint64_t start, size;
	enum v8_code_kind kind;
	struct v8_residence residence;
	uint64_t header;		     /* the object that holds the instructions */
	uint64_t data_field, position_field; /* of its Code, to know it again */
	struct v8_positions positions;

	uint64_t bytecode; /* of baseline code */

	/* Of optimized code. */
	struct v8_function function;
	struct v8_positions exits;
	struct v8_inlining *inlinings;
	size_t inlining_count;
};

struct v8_code_row {
	uint64_t start;
	struct v8_code *code;
};

/* A page in which a search has failed. WebAssembly has no headers, so there each search does. */
struct v8_barren_page {
	uint64_t key;
	uint64_t first_ns, retry_ns;
};

struct v8_codes {
	struct v8_bytecodes bytecodes;
	struct v8_bytecode_sizes sizes;
	ARRAY(struct v8_code_row) rows; /* in order of address, without overlaps */
	TABLE(struct v8_barren_page) barren;
};

/* What a frame holds, if it has been built. */
struct v8_witness {
	uint64_t closure;
	uint64_t bytecode;
	uint64_t closure_register; /* for a frame that may not be built yet; or 0 */
	bool is_interrupted;
};

/*
 * The code that held `address` at the time of the sample, or NULL. *is_found tells whether V8 has
 * code there, also if nothing proves that the sample ran it.
 */
const struct v8_code *v8_code_find(struct v8_heap *heap, struct v8_codes *codes, uint64_t address,
				   const struct v8_witness *witness, bool *is_found);
/* The functions at an address in baseline or optimized code, innermost first; 0 if unknown. */
size_t v8_code_places(struct v8_heap *heap, struct v8_codes *codes, const struct v8_code *code,
		      uint64_t address, const struct v8_witness *witness,
		      struct managed_place *places, size_t capacity);
/* Baseline code calls a builtin to build its frame, so at first it may have none. */
bool v8_code_is_prologue(const struct v8_code *code, uint64_t address);

void v8_codes_forget(struct v8_codes *codes);
