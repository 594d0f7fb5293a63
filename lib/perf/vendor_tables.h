/* --event-tables: finds this processor's files among a vendor's tables, and reads them. */
#pragma once

#include "perf/event_table.h"

/* path is a JSON file, a folder of them, or a folder with mapfile.csv. Finding none is an error. */
MUST_CHECK struct error *vendor_tables_add(struct event_table *table, const char *path,
					   const char *sysfs, const struct pmus *cores);
