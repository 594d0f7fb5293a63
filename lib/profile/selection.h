/* Which event a view shows, and how its samples are weighed. */
#pragma once

#include "profile/profile.h"

#define SELECTION_WALL "wall"

enum weighing {
	WEIGH_EVENTS,
	WEIGH_SAMPLES,
};

/* A word for each, and NULL. */
extern const char *const weighing_names[];

struct selection {
	const char *name;
	enum log_unit unit; /* of amounts */
	enum weighing weighing;
	uint32_t event; /* the first of its events */
	bool is_sum;	/* of several events: wall time, or one event on each kind of core */
	uint64_t members[LOG_MOST_EVENTS / 64]; /* a bit for each of its events */
};

struct selection selection_of(const struct catalog *catalog, uint32_t event,
			      enum weighing weighing);

/*
 * By name, in any letter case and with or without its modifiers; "wall" is CPU time plus
 * off-cpu and run-queue, and "cycles" the sum of perf's "cpu_core/cycles/" and "cpu_atom/cycles/".
 * The error lists the events that there are.
 */
MUST_CHECK struct error *selection_find(const struct catalog *catalog, const char *name,
					enum weighing weighing, struct selection *out);

/*
 * The same, but a NULL name gives the first event that has samples. If the catalog has no event
 * at all, that is a selection of nothing, whose `event` is no index.
 */
MUST_CHECK struct error *selection_choose(const struct profile *profile, const char *name,
					  enum weighing weighing, struct selection *out);

/* The length of an event's name without modifiers such as ":u". */
size_t selection_bare_length(const char *name);

static inline bool selection_has(const struct selection *selection, uint32_t event)
{
	return selection->members[event / 64] >> event % 64 & 1;
}

/* The same, but a NULL selection has each sample of the logs once. */
static inline bool selection_counts(const struct selection *selection,
				    const struct catalog *catalog, uint32_t event)
{
	return selection ? selection_has(selection, event)
			 : catalog_logged_event(catalog, event) == event;
}

static inline struct weight selection_weigh(const struct selection *selection, struct weight weight)
{
	if (selection->weighing == WEIGH_SAMPLES)
		weight.amount = weight.samples;
	return weight;
}

struct weight selection_total(const struct selection *selection, const struct profile *profile);

/* The percentage of its events that the samples stand for (log/coverage.h). */
double selection_coverage(const struct selection *selection, const struct profile *profile,
			  const struct log_totals *totals);

/* Samples by why the walk of their stack ended. */
struct stack_ends {
	uint64_t samples[LOG_STACK_ENDS];
	/* Weighted by period, so that the tiny first periods of frequency mode hardly count. */
	double percent[LOG_STACK_ENDS];
};

/* Of the selected samples, or of all if selection is NULL. */
struct stack_ends selection_count_ends(const struct selection *selection,
				       const struct profile *profile);
