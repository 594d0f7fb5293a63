/* Top-down analysis: where the slots of a core's pipeline go. topdown_models.c has the formulas. */
#pragma once

#include "perf/cpu_id.h"

/* Each node of the first level is followed by its parts. */
enum topdown_node {
	TOPDOWN_RETIRING,
	TOPDOWN_LIGHT,
	TOPDOWN_HEAVY,
	TOPDOWN_BAD_SPECULATION,
	TOPDOWN_MISPREDICTS,
	TOPDOWN_CLEARS,
	TOPDOWN_FRONTEND,
	TOPDOWN_FETCH_LATENCY,
	TOPDOWN_FETCH_BANDWIDTH,
	TOPDOWN_BACKEND,
	TOPDOWN_MEMORY,
	TOPDOWN_RESOURCES,
	TOPDOWN_CORE,
	TOPDOWN_SMT,
	TOPDOWN_NODES,
	/* Never shown: parts of formulas that need more events than there are counters. */
	TOPDOWN_PORTS = TOPDOWN_NODES,
	TOPDOWN_CORE_SHARE,
	TOPDOWN_TERMS,
};

struct topdown_node_words {
	const char *key;     /* in formulas, JSON and CSV */
	const char *title;   /* in the tree */
	const char *heading; /* of a column; NULL on the second level */
	const char *meaning; /* what it is to be limited by this */
	const char *command; /* finds the code */
};

extern const struct topdown_node_words topdown_nodes[TOPDOWN_TERMS];

static inline bool topdown_is_first_level(enum topdown_node node)
{
	return topdown_nodes[node].heading;
}

enum {
	TOPDOWN_MOST_EVENTS = 24,
	TOPDOWN_MOST_GROUPS = 8,
};

struct topdown_event {
	const char *name;
	uint64_t config;
};

/*
 * A formula has numbers, + - * /, parentheses, `width`, and the names of events and other nodes.
 * It gives a fraction, from the first group that has all its events and was counted.
 */
struct topdown_model {
	const char *name;
	const char *title;
	unsigned width; /* slots in a cycle; 0 if the shares are of cycles */
	struct topdown_event events[TOPDOWN_MOST_EVENTS];
	const char *groups[TOPDOWN_MOST_GROUPS]; /* names, with spaces; the first is for level 1 */
	const char *formulas[TOPDOWN_TERMS];
	/* For sampling, and without the event `slots`; NULL if this one needs nothing special. */
	const struct topdown_model *plain;
	/* With two threads on each core: for all CPUs together, and for anything less. */
	const struct topdown_model *smt_whole, *smt_part;
};

/* NULL if that kind of core is not known. */
const struct topdown_model *topdown_model_for(const struct cpu_id *id, const char *pmu_name);
/* For the name of a sampled event, which is MODEL.EVENT. NULL if it is no such name. */
const struct topdown_model *topdown_model_of_event(const char *name, size_t *event);
/* The index of the event whose name is the first `length` bytes, or TOPDOWN_MOST_EVENTS. */
size_t topdown_find_event(const struct topdown_model *model, const char *name, size_t length);

/* The counts of one group, by the model's events: NAN for those that it lacks. */
struct topdown_counts {
	double values[TOPDOWN_MOST_EVENTS];
	double coverage;
};

struct topdown_counts topdown_counts_none(void);

struct topdown_shares {
	double percent[TOPDOWN_NODES];	/* NAN if the model lacks it, or it was not counted */
	double coverage[TOPDOWN_NODES]; /* the lowest of the groups that it is from */
};

/* False if no share is known. */
bool topdown_evaluate(const struct topdown_model *model, const struct topdown_counts *groups,
		      size_t group_count, struct topdown_shares *out);

/*
 * The largest loss, or its larger part. If every loss is small, TOPDOWN_RETIRING or a part of it.
 */
enum topdown_node topdown_bottleneck(const struct topdown_shares *shares);
