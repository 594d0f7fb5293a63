/*
 * All that the views draw of a profile at one moment. The model's thread makes it, and the
 * terminal's thread then owns it. It shares nothing with the model but strings, which last.
 */
#pragma once

#include "annotate/annotation.h"
#include "base/text.h"
#include "profile/flat.h"
#include "tui/top.h"

#define EVENT_FIRST_SAMPLED UINT32_MAX
#define RELATED_NONE UINT32_MAX

/* One object, thread, process or CPU, to which a snapshot is confined. */
struct drill_down {
	enum grouping by; /* BY_FUNCTION: there is no drill_down */
	uint32_t label;
};

/* What the user has asked to see. */
struct view_state {
	uint32_t event; /* the catalog's number; the one after the last is wall time */
	enum grouping by;
	struct drill_down drill_down;
	uint32_t annotated; /* the function to disassemble, or LABEL_NONE */
	bool shows_recent;
	/* For the layout of pmcstat. */
	bool shows_addresses;
	bool shows_offsets;
	bool splits_cpus;
	uint32_t cpu_index; /* which of the CPUs that have samples */
};

/* A function that belongs with a row: a caller, or one that a thread, say, spends its time in. */
struct related_function {
	uint32_t row; /* a label of the rows */
	uint32_t function;
	struct weight weight;
	uint32_t next; /* of the same row, lighter; or RELATED_NONE */
};

struct label_array {
	ARRAY_MEMBERS(struct label);
};

struct top_snapshot {
	struct view_state state; /* that it answers, with the event and the CPU's turn settled */
	struct selection selection;
	uint32_t event_count;
	uint32_t cpu_count;
	uint32_t cpu;		 /* if CPUs are split */
	uint64_t samples_of_all; /* events, in the same period */
	struct weight unfocused; /* the whole, were there no drill_down */
	const char *drill_down_name;

	struct label_array functions; /* the labels of the tree and the calls */
	struct label_array groups;    /* those of the rows, if these are not functions */
	struct flat rows;
	ARRAY(uint32_t) by_total; /* indexes in rows */
	ARRAY(struct related_function) related;
	ARRAY(uint32_t) first_related; /* by the label of a row */
	struct tree *tree;
	struct calls calls;

	size_t column_count; /* for the events of a group, and their ratios */
	ARRAY(const char *) titles;
	ARRAY(const char *) cells; /* column_count for each row */

	struct annotation *annotation; /* if the state name a function */
	struct arena text;
};

/* What snapshots are made with. The labels are made on first use, and keep their numbers. */
struct label_cache {
	const struct catalog *catalog;
	const struct top_options *options;
	struct labels *labels[GROUPINGS];
};

void label_cache_release(struct label_cache *label_cache);
MUST_CHECK struct error *label_cache_get(struct label_cache *label_cache, enum grouping by,
					 struct labels **out);

/* The event of state. The catalog must have one. */
struct selection view_state_selection(const struct view_state *state, const struct profile *whole);

MUST_CHECK struct error *top_snapshot_create(struct label_cache *label_cache,
					     const struct profile *profile,
					     const struct view_state *state,
					     struct selection selection, struct top_snapshot **out);
void top_snapshot_destroy(struct top_snapshot *snapshot);
DEFINE_AUTO(top_snapshot)

static inline const struct label *snapshot_row_label(const struct top_snapshot *snapshot,
						     uint32_t label)
{
	return &(snapshot->groups.count ? &snapshot->groups : &snapshot->functions)->items[label];
}

static inline const struct related_function *snapshot_related(const struct top_snapshot *snapshot,
							      uint32_t id)
{
	return id == RELATED_NONE ? NULL : &snapshot->related.items[id];
}

/* Heaviest first: `for (link = snapshot_first_related(p, row); link; link = snapshot_related(p,
 * link->next))` */
static inline const struct related_function *
snapshot_first_related(const struct top_snapshot *snapshot, uint32_t row)
{
	return snapshot_related(snapshot, snapshot->first_related.items[row]);
}

static inline double snapshot_percent(const struct top_snapshot *snapshot, struct weight weight)
{
	return percent_of(weight.amount, snapshot->rows.whole.amount);
}
