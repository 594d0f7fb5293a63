/* libpfm4's tables of each processor's own events. Every call here loads the library. */
#pragma once

#include <linux/perf_event.h>

#include "perf/glossary.h"

/* An error's code is ENOENT if no table has the event, as opposed to its masks being wrong. */
MUST_CHECK struct error *tables_encode(const char *name, struct perf_event_attr *attr);
/* Whether there is a table for this machine's cores. */
bool tables_know_processor(void);

/* Adds the events of this machine's tables. */
MUST_CHECK struct error *tables_add_present(struct glossary *glossary);
/* Adds the events of any processor's table. Must be the first call here in the process. */
MUST_CHECK struct error *tables_add_named(struct glossary *glossary, const char *table);
/* Adds an entry for each table itself. */
MUST_CHECK struct error *tables_add_names(struct glossary *glossary);
