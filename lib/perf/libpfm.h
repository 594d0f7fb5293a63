/* libpfm4's tables of each processor's own events. Every call here loads the library. */
#pragma once

#include <linux/perf_event.h>

#include "perf/known_events.h"

/*
 * An error's code is ENOENT if no table has the event, as opposed to its masks being wrong.
 * *is_architectural says that every kind of Intel core has it.
 */
MUST_CHECK struct error *libpfm_encode(const char *name, struct perf_event_attr *attr,
				       bool *is_architectural);
/* Whether there is a table for this machine's cores. */
bool libpfm_knows_processor(void);

/* Adds the events of this machine's tables. */
MUST_CHECK struct error *libpfm_add_present(struct known_events *known);
/* Adds the events of any processor's table. Must be the first call here in the process. */
MUST_CHECK struct error *libpfm_add_named(struct known_events *known, const char *table);
/* Adds an entry for each table itself. */
MUST_CHECK struct error *libpfm_add_names(struct known_events *known);
