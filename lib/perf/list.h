/* `pmcprof list`: the events that can be named. */
#pragma once

#include "base/error.h"

struct list_options {
	const char *pattern; /* a part of a name or description, or a glob of a name; or NULL */
	const char *pmu;     /* a table of libpfm4, a PMU in sysfs, or "list"; NULL: this machine */
	const char *tables;  /* --event-tables, or NULL */
	bool is_json;
	bool is_topdown;
	const char *sysfs; /* NULL: /sys */
	FILE *messages;
};

MUST_CHECK struct error *list_write(const struct list_options *options, FILE *stream);
