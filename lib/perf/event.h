/* Events by name, as attributes for perf_event_open. */
#pragma once

#include <linux/perf_event.h>

#include "base/parse.h"

enum {
	EVENT_LONGEST_NAME = 1023,
	EVENT_MOST_IN_LIST = 256,
};

/* How an event is opened on one PMU: a kind of core, or an uncore unit. */
struct event_encoding {
	/* What to count; sample_period and freq if the name set them. */
	struct perf_event_attr attr;
	/*
	 * The PMU's `cpus` in sysfs, or its `cpumask`: one CPU of each package. Empty: every CPU.
	 */
	struct id_list cpus;
	/* The PMU's `type` in sysfs. Hardware events can share a group only if they share this. */
	uint32_t pmu_type;
	bool is_core; /* the PMU is that of the cores */
};

struct event {
	char *name;	       /* as shown to users */
	size_t leader;	       /* the index of its group's first event; its own outside a group */
	bool counts_time;      /* in nanoseconds */
	bool has_named_levels; /* the user chose with :u or :k */
	bool wants_best_precision; /* :P, so attr.precise_ip may be lowered */
	bool needs_kernel;	   /* it occurs only there, so exclude_kernel would count nothing */
	bool lacks_some_cpus;	   /* one kind of core lacks it, or a member of its group */
	bool is_implied;	/* it was not named, but added as the leader that its group needs */
	bool is_topdown_metric; /* it is derived from `slots`, and cannot be sampled */
	uint64_t table_period;	/* SampleAfterValue in the vendor's table, or 0 */
	double scale;		/* a count times this is in `unit`; 0 for a plain count */
	char unit[16];
	ARRAY(struct event_encoding) encodings; /* at least one */
};

void event_release(struct event *event);
/* The encoding for that CPU, or NULL if the event does not exist there. */
struct event_encoding *event_encoding_on(const struct event *event, uint32_t cpu);
/* The same for a PMU. */
struct event_encoding *event_encoding_for(const struct event *event, uint32_t pmu_type);
/* Accepts NULL. */
void event_drop_encoding(struct event *event, struct event_encoding *encoding);

struct event_list {
	ARRAY_MEMBERS(struct event);
	const char *sysfs;	   /* for tests, the folder that stands for /sys; else NULL */
	const char *tables;	   /* --event-tables; NULL: $PMCPROF_EVENT_TABLES, if that is set */
	struct event_table *table; /* those tables and the built-in one, once they have been read */
};

/*
 * Adds the events in text: names separated by commas, and {groups}. Top-down metrics get `slots`
 * as their leader, which may add an event, and may move them next to earlier ones.
 */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
void event_list_release(struct event_list *list);
