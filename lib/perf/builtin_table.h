/* The commonest of perf's event names, where libpfm4 has other names, wrong codes or no table. */
#pragma once

#include "perf/event_table.h"

/* Adds those that this core PMU has, unless the table has the name already. */
MUST_CHECK struct error *builtin_table_add(struct event_table *table, const char *sysfs,
					   const struct pmu *core);
