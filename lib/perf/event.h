/* Events by name. */
#pragma once

#include <linux/perf_event.h>

#include "base/parse.h"

enum {
	EVENT_LONGEST_NAME = 1023,
	EVENT_MOST_IN_LIST = 256,
};

/* How an event is opened on one kind of core. */
struct event_encoding {
	/* What to count; sample_period and freq if the name set them. */
	struct perf_event_attr attr;
	/* The PMU's `cpus` or `cpumask` in sysfs, which has one CPU of each package; empty: all. */
	struct id_list cpus;
	/* The PMU's `type` in sysfs. Only encodings with the same one can be in a group together.
	 */
	uint32_t pmu_type;
};

struct event {
	char *name;	       /* as shown to users */
	size_t leader;	       /* the index of its group's first event; its own outside a group */
	bool counts_time;      /* in nanoseconds */
	bool has_named_levels; /* the user chose user or kernel space */
	bool wants_best_precision; /* attr.precise_ip is the most to try, and may be lowered */
	bool needs_kernel;     /* it happens only there, so user space alone would count nothing */
	bool lacks_some_cpus;  /* one kind of core has no encoding for it */
	bool is_implied;       /* it was not named, but added as the leader that its group needs */
	uint64_t table_period; /* SampleAfterValue in the vendor's table, or 0 */
	double scale;	       /* a count times this is in `unit`; 0 for a plain count */
	char unit[16];
	ARRAY(struct event_encoding) encodings; /* one for each kind of core, or each uncore unit */
};

struct event_list {
	ARRAY_MEMBERS(struct event);
	const char *sysfs;  /* where the machine is described; NULL: /sys */
	const char *tables; /* --event-tables; NULL: $PMCPROF_EVENT_TABLES, if that is set */
};

/* Adds the events in text: names separated by commas, and {groups}. */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
void event_list_release(struct event_list *list);

/* The encoding for that CPU, or NULL if the event does not exist there. */
struct event_encoding *event_encoding_on(const struct event *event, uint32_t cpu);
