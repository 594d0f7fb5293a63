/*
 * The events that are being counted, and their open descriptors. As in perf, an evsel is one event
 * of the list, wherever it is open.
 */
#pragma once

#include <sys/queue.h>

#include "count/counters.h"
#include "perf/open.h"

/* What read(2) on a counter gives, and a PERF_RECORD_READ holds. */
struct counter_values {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/* One encoding of one event, open at one place. */
struct counter_fd {
	int fd;
	size_t evsel;
	uint32_t pmu_type;
	bool is_leader;
	bool is_in_error;		/* pinned, and it could not get its counter */
	struct counter_values values;	/* as last read */
	struct counter_values baseline; /* at the start */
};

enum count_inheritance {
	INHERIT_NONE,
	INHERIT_SUM,  /* attr.inherit: descendants add to the count */
	INHERIT_STAT, /* attr.inherit_stat too: each reports its own part as it exits */
};

/* All the events at one place: a thread, a CPU, or a thread on a CPU. */
struct counter_set {
	LIST_ENTRY(counter_set) link;
	struct perf_place place;
	enum count_inheritance inheritance;
	ARRAY(struct counter_fd) counters;
};

struct counter_sets {
	ARRAY_MEMBERS(struct counter_set *);
};

struct evsel {
	bool is_refused;
	enum count_state refusal;
	bool lacks_kernel;
	bool was_opened;
	bool is_software;     /* so it never waits for a hardware counter */
	bool lacks_some_cpus; /* one kind of core lacks it: time there is no reason to scale */
	size_t turn;	      /* with --rotate */
};

struct evlist {
	const struct count_options *options;
	/* The events, and last a dummy event, the clock, whose running time is the target's. */
	struct evsel *evsels;
	size_t width;
	LIST_HEAD(, counter_set) sets;
	int fd_limit;
	bool starts_at_exec;
	bool has_inherit_thread; /* children are to be left out, and the kernel can do it */
	bool has_started;
	bool is_counting;
	bool has_reported_forbidden;
	size_t turn;
	size_t turn_count;
};

static inline size_t evlist_clock(const struct evlist *evlist)
{
	return evlist->width - 1;
}

MUST_CHECK struct error *evlist_prepare(struct evlist *evlist, const struct count_options *options);
void evlist_release(struct evlist *evlist);
/* Divides the events that were not refused into the turns of --rotate. */
void evlist_plan_turns(struct evlist *evlist);
void evlist_start(struct evlist *evlist);
void evlist_stop(struct evlist *evlist);
void evlist_next_turn(struct evlist *evlist);
/* Sets attr.inherit and attr.inherit_thread as the options ask. */
void evlist_set_inherit(const struct evlist *evlist, struct perf_event_attr *attr);
/* Whether the group that begins at this event gets its counters when no other of ours competes. */
bool evlist_group_fits(struct evlist *evlist, size_t leader);

/* The evlist owns the set. *out is NULL if the thread or CPU has gone. */
MUST_CHECK struct error *counter_set_open(struct evlist *evlist, struct perf_place place,
					  enum count_inheritance inheritance,
					  struct counter_set **out);
/* Updates each counter's `values`. */
void counter_set_read(struct counter_set *set);
/* Accepts NULL. */
void counter_set_close(struct counter_set *set);
/* Adds a set for the thread on each of these CPUs; with NULL, one set for all CPUs. */
MUST_CHECK struct error *counter_sets_open(struct counter_sets *sets, struct evlist *evlist,
					   uint32_t tid, const struct id_list *cpus,
					   enum count_inheritance inheritance);
void counter_sets_close(struct counter_sets *sets);
