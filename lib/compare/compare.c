#include "compare/compare.h"

#include <math.h>

#include "base/clock.h"
#include "compare/kept_logs.h"
#include "compare/output.h"
#include "compare/progress.h"

enum {
	/* Judging takes longer as pairs add up, so it is done when they have grown by this part. */
	LOOK_PART = 32,
	/* Once the verdict is clear, its functions are sought until the pairs are this multiple, */
	PATIENCE_FACTOR = 4,
	/* and at least this many. */
	PATIENT_PAIRS = 40,
};

struct compare_state {
	const struct compare_options *options;
	struct runner *runner;
	struct kept_logs logs;
	struct function_tests *tests;
	struct measure_series series[MEASURES];
	struct progress progress;
	struct run_pair pair;
	struct record_summary recording; /* of the latest run of AFTER that counted */
	struct comparison result;
	size_t first_clear_count; /* the pairs that it took until the verdict was clear, or 0 */
};

static void compare_state_release(struct compare_state *state)
{
	runner_cleanup(&state->runner);
	kept_logs_release(&state->logs);
	function_tests_cleanup(&state->tests);
	for (size_t measure = 0; measure < MEASURES; measure++)
		measure_series_release(&state->series[measure]);
	free(state->result.functions.items);
}

static struct error *add_times(struct compare_state *state)
{
	const struct run_result *sides = state->pair.sides;
	struct stopwatch_reading before = sides[DIFF_BEFORE].clock, after = sides[DIFF_AFTER].clock;
	struct measure_series *series = state->series;

	if (!state->pair.shared_cpu)
		TRY(measure_series_add(&series[MEASURE_ELAPSED], before.elapsed_ns,
				       after.elapsed_ns));
	if (!sides[DIFF_BEFORE].is_timed || !sides[DIFF_AFTER].is_timed) {
		state->result.untimed_count++;
		return measure_series_add(&series[MEASURE_TIME], before.elapsed_ns,
					  after.elapsed_ns);
	}
	TRY(measure_series_add(&series[MEASURE_TIME], before.time_ns, after.time_ns));
	return measure_series_add(&series[MEASURE_CPU], before.cpu_ns, after.cpu_ns);
}

static struct error *add_pair(struct compare_state *state)
{
	const struct run_result *sides = state->pair.sides;

	TRY(add_times(state));
	if (sides[DIFF_BEFORE].instructions && sides[DIFF_AFTER].instructions)
		TRY(measure_series_add(&state->series[MEASURE_INSTRUCTIONS],
				       sides[DIFF_BEFORE].instructions,
				       sides[DIFF_AFTER].instructions));
	TRY(function_tests_add_pair(state->tests));
	for (size_t side = 0; side < DIFF_SIDES; side++)
		state->result.lost_samples +=
			sides[side].recording.totals.lost + sides[side].recording.totals.dropped;
	state->recording = sides[DIFF_AFTER].recording;
	state->result.shared_count += state->pair.shared_cpu;
	state->result.pair_count++;
	return NULL;
}

static struct error *judge(struct compare_state *state)
{
	TRY(verdict_reach(state->series, state->options->limit_percent, &state->result.verdict));
	return function_tests_judge(state->tests, RISK_OF_FUNCTIONS, &state->result.functions);
}

/* Whether the functions that are named account for half of the change, where functions can. */
static bool is_explained(const struct comparison *result)
{
	double named_percent = 0;

	ARRAY_EACH(function, &result->functions)
		named_percent += function->percent;
	return !verdict_is_about_cpu(&result->verdict) ||
	       named_percent / result->verdict.changes[MEASURE_CPU].percent >= 0.5;
}

static bool is_answered(struct compare_state *state)
{
	const struct comparison *result = &state->result;

	if (!result->verdict.is_clear)
		return false;
	state->first_clear_count = state->first_clear_count ?: result->pair_count;
	return is_explained(result) ||
	       result->pair_count >= MAX(PATIENCE_FACTOR * state->first_clear_count, PATIENT_PAIRS);
}

static struct error *read_log(void *context, enum diff_side_index side, const char *path)
{
	return function_tests_read(context, side, path);
}

/* Only the logs of the pairs that count are kept. */
static struct error *run_pair(struct compare_state *state, bool is_warm_up)
{
	TRY(kept_logs_name_pair(&state->logs, state->result.pair_count + 1));

	struct pair_logs logs = { { state->logs.paths[DIFF_BEFORE], state->logs.paths[DIFF_AFTER] },
				  is_warm_up ? NULL : read_log,
				  state->tests };
	struct error *error =
		(is_warm_up ? runner_warm_up : runner_run_pair)(state->runner, &logs, &state->pair);

	state->result.was_interrupted = state->pair.outcome == PAIR_INTERRUPTED;
	if (error || is_warm_up || state->result.was_interrupted) {
		kept_logs_discard_pair(&state->logs);
		return error;
	}
	return add_pair(state);
}

/* A run is never cut short, lest it leave its files half written. */
static struct error *run_pairs(struct compare_state *state)
{
	struct comparison *result = &state->result;
	uint64_t start_ns = clock_now_ns();
	size_t next_look = LEAST_PAIRS;

	TRY(run_pair(state, true));
	progress_show(&state->progress, result);
	while (!result->was_interrupted) {
		uint64_t pair_start_ns = clock_now_ns();

		TRY(run_pair(state, false));

		uint64_t now_ns = clock_now_ns();

		result->length_ns = now_ns - start_ns;
		if (result->pair_count >= next_look) {
			next_look += 1 + next_look / LOOK_PART;
			TRY(judge(state));
			if (is_answered(state))
				break;
		}
		if (result->pair_count >= LEAST_PAIRS &&
		    result->length_ns + (now_ns - pair_start_ns) > state->options->duration_ns)
			break;
		progress_show(&state->progress, result);
	}
	return NULL;
}

struct error *compare_run(const struct compare_options *options, FILE *out,
			  enum compare_ending *ending)
{
	FILE *messages = options->runner.messages;
	SCOPED(compare_state) state = { options, .logs.lock_fd = -1 };
	struct comparison *result = &state.result;

	TRY(runner_create(&options->runner, &state.runner));
	TRY(function_tests_create(&state.tests));
	TRY(kept_logs_open(&state.logs, options->folder));
	state.progress = progress_start(messages, options->duration_ns);

	struct error *error = run_pairs(&state);

	progress_end(&state.progress);
	runner_show_failure(state.runner, messages);
	TRY(error);
	*ending = result->was_interrupted ? COMPARE_INTERRUPTED : COMPARE_PASSED;
	if (result->pair_count < LEAST_PAIRS)
		return error_create("interrupted before the %d pairs of runs that a verdict needs",
				    LEAST_PAIRS);
	TRY(judge(&state));
	if (result->verdict.is_above_limit)
		*ending = COMPARE_ABOVE_LIMIT;
	for (size_t side = 0; side < DIFF_SIDES; side++)
		result->folders[side] = state.logs.folders[side];
	record_summary_print_gaps(&state.recording, messages);
	return comparison_write(result, options, out);
}
