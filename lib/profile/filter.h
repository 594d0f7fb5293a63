/* Which samples count, by where and when they were taken. */
#pragma once

#include "base/parse.h"
#include "profile/catalog.h"
#include "profile/clock_time.h"

/* A sample must pass each part that is set. All zeroes passes everything. */
struct filter {
	struct id_list pids;
	struct id_list tids;
	struct id_list cpus;
	struct name_patterns process_names;
	struct name_patterns thread_names;
	uint64_t from_ns; /* since the start of the sample's recording */
	uint64_t to_ns;	  /* excluded; 0: the end */
	struct clock_time from_clock;
	struct clock_time to_clock;
	/* These are the work of profile/stack_filter.h. */
	struct name_patterns focus;
	struct name_patterns ignore;
	struct name_patterns hide;
};

void filter_release(struct filter *filter);
/* Whether it can reject a sample. */
bool filter_is_set(const struct filter *filter);

static inline bool filter_has_clock(const struct filter *filter)
{
	return filter->from_clock.is_set || filter->to_clock.is_set;
}

static inline bool filter_has_window(const struct filter *filter)
{
	return filter->from_ns || filter->to_ns || filter_has_clock(filter);
}

/*
 * Gives a day to clock times that have none, from the stretch of time that the logs cover. Until
 * then, each recording takes the day that is nearest to its own start.
 */
void filter_choose_days(struct filter *filter, uint64_t first_unix_ns, uint64_t last_unix_ns);

/* Since the start of a recording. It is empty if from_ns is not below to_ns. */
struct filter_window {
	uint64_t from_ns;
	uint64_t to_ns; /* excluded; UINT64_MAX: the end */
};

struct filter_window filter_window_of(const struct filter *filter, uint64_t start_unix_ns);

/*
 * Removes from input->samples those that do not pass, whatever their stacks. A wait is cut to the
 * part that lies in the window.
 */
void filter_apply(const struct filter *filter, const struct catalog *catalog,
		  struct catalog_input *input);

/* Prints a line for each name of a process or thread that the catalog lacks, with the nearest. */
MUST_CHECK struct error *filter_warn(const struct filter *filter, const struct catalog *catalog,
				     FILE *messages);
