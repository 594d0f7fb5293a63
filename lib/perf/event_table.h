/* Named events as terms for a PMU, from a vendor's JSON files or from the built-in table. */
#pragma once

#include "base/arena.h"
#include "perf/pmu.h"

enum {
	EVENT_TABLE_MOST_EVENTS = 200000
};

struct table_event {
	const char *name;
	const char *description;
	const char *pmu;   /* as pmu_is_called takes it */
	const char *terms; /* "event=0xd1,umask=0x20"; NULL if we cannot program it */
	uint64_t period;   /* SampleAfterValue, or 0 */
	const char *scale; /* ScaleUnit, such as "64Bytes", or NULL */
	const char *path;  /* of its file, which outlives it; NULL if it is built in */
	unsigned line;
};

struct event_table {
	ARRAY_MEMBERS(struct table_event);
	struct arena arena;
};

void event_table_release(struct event_table *table);

/* Copies the strings, but for the path. */
MUST_CHECK struct error *event_table_add(struct event_table *table, struct table_event entry);

/* Letter case is ignored, and libpfm4's colon before a unit mask is the same as perf's dot. */
bool event_names_match(const char *a, const char *b);

/* Adds an encoding for each PMU that has this name in the table; the first entry for it counts. */
MUST_CHECK struct error *event_table_encode(const struct event_table *table,
					    const struct pmus *pmus, const char *name,
					    struct event *event);
