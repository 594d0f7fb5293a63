/*
 * A function's own source lines, each with all that it caused: the code inlined there, and the
 * functions called from there.
 */
#pragma once

#include "profile/selection.h"

/* How a line leads to another function. */
enum own_line_link {
	OWN_LINE_CALLS,
	OWN_LINE_INLINES,
	OWN_LINE_ENTERS, /* the kernel, by a system call, a fault or an interrupt; or a signal
			    handler */
};

/* Strings last as long as the symbolizer. */
struct own_line_cost {
	struct own_line_key {
		/* `callee` is NULL for the line's own instructions. `file` is NULL if unknown. */
		WITHOUT_PADDING(const char *file; const char *callee; uint32_t line; uint32_t link;
				/* enum own_line_link */)
	} key;
	struct weight weight;
	struct weight line_weight; /* of all the costs of its line */
};

struct own_lines {
	/* The heaviest line first, and within a line the heaviest callee. */
	TABLE(struct own_line_cost) costs;
	struct weight total;
};

void own_lines_release(struct own_lines *lines);

/* A sample counts once, at the function's innermost frame on its stack. */
MUST_CHECK struct error *own_lines_sum(const struct profile *profile,
				       const struct selection *selection, const char *function,
				       struct own_lines *out);
