/* `pmcprof stat`: counts until the target is over, and prints the results. */
#pragma once

#include "count/counters.h"

enum stat_format {
	STAT_TABLE,
	STAT_CSV,
	STAT_JSON,
};

struct stat_options {
	struct count_options counting; /* without events, the default ones */
	enum stat_format format;
	bool is_topdown; /* it then chooses the events */
	bool is_of_all_cpus;
	uint64_t interval_ns; /* 0: once, at the end */
	const char *output;   /* NULL or "-": stdout */
};

/* *status is the command's, also if the results cannot be written. */
MUST_CHECK struct error *stat_run(const struct stat_options *options, int *status);
