/* The first level of top-down analysis for a label, from the events of `record --topdown`. */
#pragma once

#include "perf/topdown.h"
#include "profile/selection.h"

/* The catalog's events for one kind of core. */
struct topdown_sampled_group {
	const struct topdown_model *model;
	uint32_t leader;
	uint32_t events[TOPDOWN_MOST_EVENTS]; /* plus one; 0 for those that were not sampled */
};

struct topdown_sampled_groups {
	ARRAY_MEMBERS(struct topdown_sampled_group);
};

/* Those whose leaders are selected. */
MUST_CHECK struct error *topdown_groups_find(const struct catalog *catalog,
					     const struct selection *selection,
					     struct topdown_sampled_groups *out);

/* `amounts` is by event. Kinds of core weigh by their cycles. NAN if nothing was counted. */
double topdown_groups_percent(const struct topdown_sampled_groups *groups, enum topdown_node node,
			      const uint64_t *amounts);
