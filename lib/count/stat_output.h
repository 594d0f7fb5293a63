/* Counts as a table, CSV or JSON. */
#pragma once

#include "count/stat.h"

struct stat_output {
	const struct stat_options *options;
	const struct counters *counters;
	const struct count_rows *rows;
	const struct topdown_plan *topdown; /* or NULL */
	uint64_t time_ns;		    /* since the start */
	uint64_t length_ns;		    /* of the time that the rows cover */
	bool is_first;
	FILE *stream;
};

MUST_CHECK struct error *stat_output_print(const struct stat_output *output);

/* Each line of CSV begins with the time, and the thread or CPU. */
void stat_output_csv_heading(const struct stat_output *output, const char *other_columns);
void stat_output_csv_place(const struct stat_output *output, const struct count_row *row);
