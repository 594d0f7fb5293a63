/*
 * The functions of one DWARF unit and those inlined into them, as a tree that is read only along
 * the paths that addresses take. All zeroes is one of which nothing is read.
 */
#pragma once

#include "symbol/debug_lines.h"

struct debug_scope {
	uint64_t entry;
	struct debug_ranges inner;
	bool is_expanded, is_described, has_origin;
	uint32_t first_line;	/* of the function's declaration */
	const char *name;	/* mangled, or NULL */
	struct debug_line call; /* for an inlined one */
};

struct debug_scopes {
	ARRAY(struct debug_scope) all; /* the first is the unit */
	bool has_searched_everywhere;
};

void debug_scopes_release(struct debug_scopes *scopes);

enum {
	DEBUG_DEEPEST_NESTING = 512
};

/* Numbers in `all`: the function that holds an address, and then each that is inlined there. */
struct debug_chain {
	uint32_t scopes[DEBUG_DEEPEST_NESTING];
	size_t count;
};

MUST_CHECK struct error *debug_scopes_find(struct debug_scopes *scopes,
					   const struct debug_unit *unit, uint64_t address,
					   struct debug_chain *out);

/* The same as the next, and first_line and the call's discriminator too. */
const struct debug_scope *debug_scopes_describe_origin(struct debug_scopes *scopes,
						       const struct debug_unit *unit,
						       uint32_t number);

/* A scope with its name and call filled in, valid until the next find. */
const struct debug_scope *debug_scopes_describe(struct debug_scopes *scopes,
						const struct debug_unit *unit, uint32_t number);
