/* What the formats of a report are given, and what they share. */
#pragma once

#include "profile/attribute_sums.h"
#include "profile/single_waits.h"
#include "profile/slices.h"
#include "profile/unresolved.h"
#include "report/cells.h"
#include "report/report.h"

struct report {
	const struct report_options *options;
	const struct analysis *analysis;
	struct labels *labels;
	struct weight whole;
	uint64_t least;				 /* the threshold, as an amount */
	struct unresolved unresolved;		 /* if report_names_functions */
	const struct slices *slices;		 /* filled for REPORT_TIME */
	const struct single_waits *waits;	 /* filled for REPORT_WAITS */
	const struct attribute_sums *attributes; /* filled if report_is_of_attributes */
	FILE *out;
};

MUST_CHECK struct error *report_flat(const struct report *report);
MUST_CHECK struct error *report_callgraph(const struct report *report);
MUST_CHECK struct error *report_folded(const struct report *report);
MUST_CHECK struct error *report_neighbors(const struct report *report);
MUST_CHECK struct error *report_time(const struct report *report);
MUST_CHECK struct error *report_waits(const struct report *report);
MUST_CHECK struct error *report_branches(const struct report *report);
MUST_CHECK struct error *report_data(const struct report *report);

static inline bool report_is_of_attributes(const struct report_options *options)
{
	return options->format >= REPORT_BRANCHES && options->format <= REPORT_LEVELS;
}

/* A table of threads, processes or CPUs is made without looking at any frame. */
static inline bool report_names_frames(const struct report_options *options)
{
	if (report_is_of_attributes(options))
		return false;
	return options->format != REPORT_FLAT || !grouping_is_of_samples(options->by);
}

/* Only then does it matter how many samples are unresolved. */
static inline bool report_names_functions(const struct report_options *options)
{
	return report_names_frames(options) && options->by != BY_OBJECT;
}

static inline double report_share(const struct report *report, struct weight weight)
{
	return percent_of(weight.amount, report->whole.amount);
}

static inline struct text_line report_line(const struct report *report)
{
	return line_start(report->out, report->options->columns);
}

/* The lines above a table: what was sampled, and what is lost, unnamed or cut. */
void report_write_overview(const struct report *report);
/* Opens the report's JSON object with the same facts. Close it with report_finish_json. */
MUST_CHECK struct error *report_start_json(const struct report *report, struct json_stream *out);
MUST_CHECK struct error *report_finish_json(struct json_stream *stream);

/* A new JSON object with the label's name and all else that tells it from others. */
MUST_CHECK struct error *report_row_json(const struct report *report, uint32_t label,
					 struct weight self, struct weight total, json_t **out);
