/* The weight of the samples that have each label on their stack, summed without building a tree. */
#pragma once

#include "profile/labels.h"
#include "profile/selection.h"

struct label_total {
	struct weight weight;
	struct weight innermost; /* the part in which it was counted for the innermost function */
	uint32_t depth;		 /* while summing: how often it is on the current stack */
};

/* By label. All zeroes is an empty one; free its items. */
struct label_totals {
	ARRAY_MEMBERS(struct label_total);
};

/*
 * Which label a call counts for, or LABEL_NONE. The caller of a stack's first function is that too.
 */
struct total_rule {
	uint32_t (*choose)(const void *context, uint32_t caller, uint32_t callee);
	const void *context;
};

/* A sample counts once for a label, however it recurses. A NULL rule chooses every callee. */
MUST_CHECK struct error *totals_sum(struct label_totals *totals, const struct profile *profile,
				    const struct selection *selection, struct labels *labels,
				    const struct total_rule *rule);
