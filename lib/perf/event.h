/* Events by name. */
#pragma once

#include <linux/perf_event.h>

#include "base/parse.h"

/* How an event is opened on one kind of core. */
struct event_encoding {
	struct perf_event_attr
		attr;	     /* what to count; sample_period and freq if the name set them */
	struct id_list cpus; /* empty: every CPU */
};

struct event {
	char *name;	       /* as shown to users */
	size_t leader;	       /* the index of its group's first event; its own outside a group */
	bool counts_time;      /* in nanoseconds */
	bool has_named_levels; /* the user chose user or kernel space */
	bool wants_best_precision;
	ARRAY(struct event_encoding) encodings; /* more than one only with several kinds of core */
};

struct event_list {
	ARRAY_MEMBERS(struct event);
};

/* Adds the events in text: names separated by commas, and {groups}. */
MUST_CHECK struct error *event_list_parse(struct event_list *list, const char *text);
void event_list_release(struct event_list *list);

/* The encoding for that CPU, or NULL if the event does not exist there. */
struct event_encoding *event_encoding_on(const struct event *event, uint32_t cpu);
