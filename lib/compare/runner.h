/*
 * Runs two commands in pairs, in a random order within each.
 *
 * A machine's speed drifts from one run to the next. Two commands that take turns on one CPU, a few
 * milliseconds each, meet the same drift, so that is done where it is proved to be harmless. All
 * other commands run one after the other, and never at the same time.
 */
#pragma once

#include "compare/run.h"
#include "report/diff.h"

struct runner_options {
	char *const *commands; /* one for each side, as a shell would take it */
	bool never_shares_cpu;
	FILE *messages;
};

enum pair_outcome {
	PAIR_DONE,
	PAIR_INTERRUPTED, /* by a signal to us */
};

struct run_pair {
	enum pair_outcome outcome;
	bool shared_cpu;
	struct run_result sides[DIFF_SIDES];
};

/* Where a pair's logs go, and who hears of each. */
struct pair_logs {
	const char *paths[DIFF_SIDES];
	/*
	 * If not NULL, it is called as soon as a command has succeeded, while the programs that it
	 * ran are still there. A pair may yet be interrupted, or begin again.
	 */
	struct error *(*read)(void *context, enum diff_side_index side, const char *path);
	void *context;
};

struct runner;

/* options must outlive it. Call it before any signal is blocked. */
MUST_CHECK struct error *runner_create(const struct runner_options *options, struct runner **out);
void runner_destroy(struct runner *runner);
DEFINE_AUTO(runner)

/* Runs each command to fill the caches, and to find out how they can be run. Call it first. */
MUST_CHECK struct error *runner_warm_up(struct runner *runner, const struct pair_logs *logs,
					struct run_pair *out);
/* A command that fails is an error. */
MUST_CHECK struct error *runner_run_pair(struct runner *runner, const struct pair_logs *logs,
					 struct run_pair *out);
/* Copies the output of the command that failed, if one did. */
void runner_show_failure(const struct runner *runner, FILE *stream);
