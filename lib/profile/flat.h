/*
 * Sums by label, and by the callers and callees of some. A sample counts once, however it recurses.
 */
#pragma once

#include "profile/tree.h"

struct flat_row {
	uint32_t label;
	struct weight self;
	struct weight total;
};

enum flat_order {
	SORT_SELF,  /* then by total, then by name */
	SORT_TOTAL, /* then by self, then by name */
};

/* A word for each, and NULL. */
extern const char *const flat_order_names[];

/* Heaviest first. All zeroes is an empty one. */
struct flat {
	ARRAY_MEMBERS(struct flat_row);
	struct weight whole;
};

void flat_release(struct flat *flat);

/*
 * Replaces what flat held, sorted by self. It builds no tree, and so needs little
 * memory. The self weight of a wait goes where labels_of_self puts it.
 */
MUST_CHECK struct error *flat_of_profile(struct flat *flat, const struct profile *profile,
					 const struct selection *selection, struct labels *labels);
void flat_sort(struct flat *flat, const struct labels *labels, enum flat_order order);

/* The surroundings of the functions that match a pattern. All zeroes is an empty one. */
struct neighbors {
	struct flat matches;
	/* A row's total is the weight of its direct calls to the matches, or of theirs to it. */
	struct flat callers;
	struct flat callees; /* self is the part of that total in which the callee was innermost */
};

void neighbors_release(struct neighbors *neighbors);

/* Each list is sorted by total. */
MUST_CHECK struct error *neighbors_of_profile(struct neighbors *neighbors,
					      const struct profile *profile,
					      const struct selection *selection,
					      struct labels *labels, const char *pattern);

/* The samples in which one function calls another directly. */
struct call {
	uint32_t caller; /* labels */
	uint32_t callee;
	struct weight weight;
};

/* All zeroes is an empty one. */
struct calls {
	ARRAY_MEMBERS(struct call);
};

static inline void calls_release(struct calls *calls)
{
	free(calls->items);
	*calls = (struct calls){ 0 };
}
