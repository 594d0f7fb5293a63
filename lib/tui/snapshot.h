/*
 * All that the views draw of a profile at one moment. The model's thread makes it, and the
 * terminal's thread then owns it. Only its strings point into the model, and those never change.
 */
#pragma once

#include "annotate/annotation.h"
#include "base/text.h"
#include "profile/flat.h"
#include "tui/reservoir.h"
#include "tui/top.h"

#define EVENT_DEFAULT UINT32_MAX
#define RELATED_NONE UINT32_MAX
/* As the subject of a view: the heaviest function that --function matches. */
#define SUBJECT_NAMED (LABEL_NONE - 1)

/* The one object, thread, process, command or CPU that the user has opened. */
struct drill_down {
	enum grouping by; /* BY_FUNCTION: none */
	uint32_t label;
};

/* What the user has chosen to see. */
struct view_state {
	uint32_t event; /* an index for tui/event_choices.h, or EVENT_DEFAULT */
	enum grouping by;
	struct drill_down drill_down;
	struct time_range range;
	uint32_t subject;   /* the function whose callers and callees are open, or LABEL_NONE */
	uint32_t annotated; /* the function to disassemble, or LABEL_NONE */
	bool shows_recent;
	bool shows_tree; /* the flame view or pmcstat's call tree */
	/* For the layout of pmcstat. */
	bool shows_addresses;
	bool shows_offsets;
	bool splits_cpus;
	uint32_t cpu_index; /* among the CPUs that have samples */
};

/* An entry of a row's last column: a function's caller, or a thread's hot function. */
struct related_function {
	uint32_t row; /* the row's label */
	uint32_t function;
	struct weight weight;
	uint32_t next; /* the next lighter one of the same row, or RELATED_NONE */
};

struct label_array {
	ARRAY_MEMBERS(struct label);
};

struct top_snapshot {
	struct view_state state; /* that it was made for, with `event` and `cpu_index` resolved */
	struct selection selection;
	uint32_t event_count; /* to choose from */
	uint32_t cpu_count;
	uint32_t cpu;		     /* with splits_cpus */
	uint64_t samples_of_all;     /* of all events, in the same time */
	uint64_t unresolved;	     /* for pmcstat: samples in the rows that have no name */
	uint64_t recent_ns;	     /* with shows_recent: the time that the samples cover */
	uint64_t range_scale;	     /* with a range: how many samples each one used stands for */
	const char *drill_down_name; /* or NULL */
	uint32_t subject;	     /* state.subject, with SUBJECT_NAMED resolved */
	ARRAY(const char *) notes;   /* warnings about what the profile lacks */

	struct label_array functions; /* the labels of the tree and the calls */
	struct label_array groups;    /* the labels of the rows, if these are not functions */
	struct flat rows;
	ARRAY(uint32_t) by_total; /* indexes into rows */
	ARRAY(struct related_function) related;
	ARRAY(uint32_t) first_related; /* by the label of a row */
	struct tree *tree;	       /* NULL for a large profile, unless state.shows_tree */
	struct calls calls;
	bool has_all_calls; /* otherwise only the subject has all of its own */

	size_t column_count; /* for the events of a group, and their ratios */
	ARRAY(const char *) titles;
	ARRAY(const char *) cells; /* column_count for each row */

	struct annotation *annotation; /* of state.annotated, or NULL */
	struct arena text;
};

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

/* A row's heaviest related function, or NULL. Pass its `next` to snapshot_related for the rest. */
static inline const struct related_function *
snapshot_first_related(const struct top_snapshot *snapshot, uint32_t row)
{
	return snapshot_related(snapshot, snapshot->first_related.items[row]);
}

static inline double snapshot_percent(const struct top_snapshot *snapshot, struct weight weight)
{
	return percent_of(weight.amount, snapshot->rows.whole.amount);
}
