/* One line for each thing that a profile lacks, with its cause and its cure. */
#pragma once

#include "profile/catalog.h"

/* Says what is cut, damaged, lost, dropped or throttled in the source `name`, if anything. */
void load_warn(const char *name, const struct log_status *status, FILE *messages);

/*
 * Says which events have a low coverage, and whether the kernel was left out for lack of privilege.
 * `name` begins each line unless it is NULL.
 */
void load_warn_events(const char *name, const struct catalog *catalog,
		      const struct log_totals *totals, FILE *messages);

/* Of leaks that may be none, and of programs that are missing. `name` is as above. */
void load_warn_heap(const char *name, const struct catalog *catalog,
		    const struct log_status *status, FILE *messages);
