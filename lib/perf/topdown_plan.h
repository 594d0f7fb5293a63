/* The groups of events that top-down analysis opens on this machine. */
#pragma once

#include "perf/topdown.h"

enum topdown_use {
	TOPDOWN_COUNT_PART,  /* threads, or some CPUs, or each CPU by itself */
	TOPDOWN_COUNT_WHOLE, /* the sum of all CPUs */
	TOPDOWN_SAMPLE,	     /* the first level, as one group that cycles leads */
};

struct topdown_member {
	size_t listed; /* its index in the event list */
	size_t event;  /* in the model */
	size_t group;
};

struct topdown_core {
	const struct topdown_model *model;
	char pmu[64];
	bool is_arm;
	ARRAY(struct topdown_member) members;
};

/* One entry for each kind of core. All zeroes is an empty one. */
struct topdown_plan {
	ARRAY_MEMBERS(struct topdown_core);
};

/* Adds the events to `list`. The error for a machine that cannot says what to use instead. */
MUST_CHECK struct error *topdown_plan_make(struct topdown_plan *plan, enum topdown_use use,
					   struct event_list *list, FILE *messages);
void topdown_plan_release(struct topdown_plan *plan);

/* `pmcprof list --topdown`: this machine's events and formulas. */
MUST_CHECK struct error *topdown_list(bool is_json, FILE *out, FILE *messages);
