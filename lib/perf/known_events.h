/* Every event that has a name, for `pmcprof list` and to suggest names for a misspelt one. */
#pragma once

#include "perf/event_table.h"

struct unit_mask {
	const char *name;
	const char *description;
	bool is_default;
};

struct known_event {
	const char *name;  /* as -e takes it */
	const char *alias; /* or NULL */
	const char *kind;  /* hardware, cache, software, processor, pmu or tracepoint */
	const char *pmu;   /* its folder in sysfs or its table in libpfm4; "" for other kinds */
	const char *description;
	const struct unit_mask *masks;
	size_t mask_count;
};

struct known_events {
	ARRAY_MEMBERS(struct known_event);
	struct arena arena;
};

void known_events_release(struct known_events *known);

/* The generic events, whether or not this machine has them. */
MUST_CHECK struct error *known_events_add_generic(struct known_events *known);
/* Those that a PMU names in sysfs: the one called `name`, or all if that is NULL. */
MUST_CHECK struct error *known_events_add_sysfs(struct known_events *known, const char *sysfs,
						const char *name);
MUST_CHECK struct error *known_events_add_tracepoints(struct known_events *known,
						      const char *sysfs);
/* Those of a table: for the PMU called `name`, or all if that is NULL. */
MUST_CHECK struct error *known_events_add_table(struct known_events *known,
						const struct event_table *table, const char *name);

/* Up to three names like `name`, as "a, b or c"; NULL if none is near. The caller frees it. */
char *known_events_nearest(const struct known_events *known, const char *name);
