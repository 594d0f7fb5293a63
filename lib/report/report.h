/* `pmcprof report`: logs summed and written as a table, a call graph or folded stacks. */
#pragma once

#include "profile/labels.h"
#include "profile/load.h"

enum report_format {
	REPORT_FLAT,
	REPORT_CALLGRAPH,
	REPORT_FOLDED,
	/* Other flags choose these. */
	REPORT_NEIGHBORS, /* the callers and callees of `function` */
	REPORT_BRANCHES,
	REPORT_DATA,
	REPORT_LEVELS,
	REPORT_TIME,
	REPORT_WAITS,
};

/* A word for each of the first three, and NULL. */
extern const char *const report_format_names[];

struct report_options {
	struct profile_options profile;
	enum report_format format;
	enum grouping by;
	double threshold;     /* the least total, in percent, of a row or a node that is shown */
	const char *function; /* a PATTERN */
	uint64_t slice_ns;    /* of REPORT_TIME; 0: chosen to give at most a hundred rows */
	size_t columns; /* of the terminal, which names are shortened to fit; 0: there is none */
	bool shows_callers;
	bool is_json;
};

MUST_CHECK struct error *report_run(const struct report_options *options, FILE *out);
