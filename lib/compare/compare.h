/* `pmcprof compare`: whether one command is slower than another, and in which functions. */
#pragma once

#include "compare/function_changes.h"
#include "compare/runner.h"
#include "compare/verdict.h"

struct compare_options {
	struct runner_options runner;
	const char *folder; /* for the logs */
	uint64_t duration_ns;
	double limit_percent; /* of --fail-above, or INFINITY */
	bool is_json;
	size_t columns; /* of the terminal that gets the results; 0: there is none */
};

struct comparison {
	struct verdict verdict;
	struct function_changes functions;
	const char *folders[DIFF_SIDES];
	size_t pair_count;
	size_t shared_count;  /* of the pairs that ran at once on one CPU */
	size_t untimed_count; /* of those whose time is the plain elapsed time */
	uint64_t lost_samples;
	uint64_t length_ns;
	bool was_interrupted;
};

enum compare_ending {
	COMPARE_PASSED,
	COMPARE_ABOVE_LIMIT,
	COMPARE_INTERRUPTED,
};

/* Writes the result to `out`, and progress to the stream for messages. Signals stay blocked. */
MUST_CHECK struct error *compare_run(const struct compare_options *options, FILE *out,
				     enum compare_ending *ending);
