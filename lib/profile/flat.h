/* Sums by label, and by pairs of caller and callee. A sample counts once, however it recurses. */
#pragma once

#include "profile/tree.h"

struct flat_row {
	uint32_t label;
	struct weight self;
	struct weight total;
};

/* Heaviest first: by self, then by total, then by name. All zeroes is an empty one. */
struct flat {
	ARRAY_MEMBERS(struct flat_row);
	struct weight whole;
	uint64_t unresolved; /* samples whose own label is */
};

void flat_release(struct flat *flat);

/* These replace what flat held. */
MUST_CHECK struct error *flat_of_profile(struct flat *flat, const struct profile *profile,
					 const struct selection *selection, struct labels *labels);
/* For callers that have a top-down tree anyway. Its marks and its top level become rows too. */
MUST_CHECK struct error *flat_of_tree(struct flat *flat, const struct tree *tree,
				      const struct labels *labels);

struct call {
	uint32_t caller; /* labels */
	uint32_t callee;
	struct weight weight;
};

/* Heaviest first. All zeroes is an empty one. */
struct calls {
	ARRAY_MEMBERS(struct call);
};

void calls_release(struct calls *calls);

/* Replaces what calls held with every pair in a top-down tree. */
MUST_CHECK struct error *calls_of_tree(struct calls *calls, const struct tree *tree);
