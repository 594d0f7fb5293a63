/* `pmcprof report`: logs summed and written as a table, a call graph or folded stacks. */
#pragma once

#include "profile/labels.h"
#include "profile/load.h"

enum report_format {
	REPORT_FLAT,
	REPORT_CALLGRAPH,
	REPORT_FOLDED,
};

/* A word for each, and NULL. */
extern const char *const report_format_names[];

struct report_options {
	struct profile_options profile;
	enum report_format format;
	enum grouping by;
	double threshold; /* the least total, in percent, of a row or a node that is shown */
	size_t most_rows; /* of a table as text; 0: all */
	bool shows_callers;
	bool is_json;
};

MUST_CHECK struct error *report_run(const struct report_options *options, FILE *out);
