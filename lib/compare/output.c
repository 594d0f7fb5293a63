#include "compare/output.h"

#include <math.h>

#include "report/cells.h"

enum {
	MOST_FUNCTION_LINES = 20
};

static const char *const verdict_names[] = {
	[VERDICT_SAME] = "same", [VERDICT_SLOWER] = "slower", [VERDICT_FASTER] = "faster"
};

static const struct measure_names {
	const char *key;
	const char *title;
	enum log_unit unit;
} measure_names[MEASURES] = {
	[MEASURE_TIME] = { "time", "time, without waits for a CPU", LOG_UNIT_NANOSECONDS },
	[MEASURE_ELAPSED] = { "elapsed", "elapsed time", LOG_UNIT_NANOSECONDS },
	[MEASURE_CPU] = { "cpu", "CPU time", LOG_UNIT_NANOSECONDS },
	[MEASURE_INSTRUCTIONS] = { "instructions", "instructions", LOG_UNIT_EVENTS },
};

static void write_verdict(const struct comparison *result, double limit_percent, FILE *out)
{
	const struct verdict *verdict = &result->verdict;
	const struct measure_change *change = &verdict->changes[verdict->measure];

	if (verdict->kind != VERDICT_SAME)
		fprintf(out, "AFTER is %s: %+.2f%%", verdict_names[verdict->kind], change->percent);
	else if (verdict->is_clear)
		fprintf(out, "The two take the same time: %+.2f%%", change->percent);
	else
		fprintf(out, "The same, as far as these runs show: %+.2f%%", change->percent);
	fprintf(out, " (95%% interval %+.2f%% to %+.2f%%)\n", change->interval.low,
		change->interval.high);
	if (verdict->measure == MEASURE_ELAPSED)
		fputs("That is in elapsed time: one of them waits longer for a CPU.\n", out);
	if (verdict->is_above_limit)
		fprintf(out, "That is proved to be above the limit of %g%%.\n", limit_percent);
	else if (change->interval.high >= limit_percent)
		fprintf(out,
			"A slowdown above the limit of %g%% is neither proved nor ruled out.\n",
			limit_percent);
	if (!verdict->is_clear && !result->was_interrupted)
		fputs("The time was up; a longer -d would narrow the interval.\n", out);
}

static void write_sides(struct text_line *line, const double *sides, enum log_unit unit,
			double percent)
{
	line_print(line, "%14s  %14s  %+8.2f%%  ",
		   cell_amount((uint64_t)llround(sides[DIFF_BEFORE]), unit).text,
		   cell_amount((uint64_t)llround(sides[DIFF_AFTER]), unit).text, percent);
}

static void write_measures(const struct verdict *verdict, struct text_line *line)
{
	line_end(line);
	line_print(line, "%14s  %14s  %9s  %-20s  %s", "Before", "After", "Change", "Interval",
		   "A typical run");
	line_end(line);
	for (size_t measure = 0; measure < MEASURES; measure++) {
		const struct measure_change *change = &verdict->changes[measure];
		char interval[64];

		if (!change->is_known)
			continue;
		snprintf(interval, sizeof(interval), "%+.2f%% to %+.2f%%", change->interval.low,
			 change->interval.high);
		write_sides(line, change->sides, measure_names[measure].unit, change->percent);
		line_print(line, "%-20s  %s", interval, measure_names[measure].title);
		line_end(line);
	}
}

static void write_functions(const struct comparison *result, struct text_line *line)
{
	const struct function_changes *functions = &result->functions;
	size_t shown = MIN(functions->count, MOST_FUNCTION_LINES);
	size_t object_width = strlen("Object");

	line_end(line);
	if (!shown) {
		fputs("No function is proved to have changed.\n", line->out);
		return;
	}
	for (size_t i = 0; i < shown; i++)
		object_width = line_widen(line, object_width, functions->items[i].object);
	line_print(line, "%14s  %14s  %9s  ", "Before", "After", "Of all");
	line_cell(line, "Object", object_width);
	line_print(line, "Changed function (%s)", functions->event);
	line_end(line);
	for (size_t i = 0; i < shown; i++) {
		const struct function_change *function = &functions->items[i];

		write_sides(line, function->sides, functions->unit, function->percent);
		line_cell(line, function->object, object_width);
		line_name(line, function->name, 0);
		line_end(line);
	}
	if (shown < functions->count)
		fprintf(line->out, "and %zu more, which --json lists\n", functions->count - shown);
}

static void write_runs(const struct comparison *result, FILE *out)
{
	fprintf(out, "\n%s pairs of runs in %s, ", text_count(result->pair_count).text,
		text_duration(result->length_ns).text);
	if (result->shared_count == result->pair_count)
		fputs("both at once on one CPU", out);
	else if (result->shared_count)
		fprintf(out, "%zu of them at once on one CPU", result->shared_count);
	else
		fputs("one after the other", out);
	fprintf(out, "%s\n%s samples, %s unresolved, %s lost\n",
		result->was_interrupted ? "; interrupted" : "",
		text_count(result->functions.samples).text,
		text_count(result->functions.unresolved_samples).text,
		text_count(result->lost_samples).text);
	if (result->untimed_count)
		fprintf(out,
			"In %zu pairs context switches were missed, so waits for a CPU count as time.\n",
			result->untimed_count);
	fputs("For more: pmcprof diff", out);
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		fputc(' ', out);
		text_write(out, result->folders[side], "");
	}
	fputc('\n', out);
}

static void write_text(const struct comparison *result, const struct compare_options *options,
		       FILE *out)
{
	const struct verdict *verdict = &result->verdict;
	struct text_line line = line_start(out, options->columns);

	write_verdict(result, options->limit_percent, out);
	write_measures(verdict, &line);
	write_functions(result, &line);
	if (verdict->kind != VERDICT_SAME && verdict->changes[MEASURE_CPU].is_known &&
	    !verdict_is_about_cpu(verdict))
		fputs("The change is mostly in waiting, or in the use of several CPUs: "
		      "see `record --off-cpu`.\n",
		      out);
	write_runs(result, out);
}

static json_t *change_json(const struct measure_change *change)
{
	return json_pack("{s:f, s:f, s:f, s:[f, f]}", "before", change->sides[DIFF_BEFORE], "after",
			 change->sides[DIFF_AFTER], "change_percent", change->percent, "interval",
			 change->interval.low, change->interval.high);
}

static json_t *function_json(const struct function_change *function)
{
	return json_pack("{s:o, s:o, s:f, s:f, s:f}", "name", json_text(function->name), "object",
			 json_text(function->object), "change_percent", function->percent, "before",
			 function->sides[DIFF_BEFORE], "after", function->sides[DIFF_AFTER]);
}

static struct error *add_details(json_t *top, const struct comparison *result)
{
	const struct function_changes *functions = &result->functions;
	json_t *part;

	TRY(json_set(top, "measures", part = json_object()));
	for (size_t measure = 0; measure < MEASURES; measure++)
		if (result->verdict.changes[measure].is_known)
			TRY(json_set(part, measure_names[measure].key,
				     change_json(&result->verdict.changes[measure])));
	TRY(json_set(top, "event", functions->event ? json_text(functions->event) : json_null()));
	TRY(json_set(top, "samples", cell_count_json(functions->samples)));
	TRY(json_set(top, "unresolved", cell_count_json(functions->unresolved_samples)));
	TRY(json_set(top, "lost", cell_count_json(result->lost_samples)));
	TRY(json_set(top, "runs_on_one_cpu", cell_count_json(result->shared_count)));
	TRY(json_set(top, "runs_timed_by_elapsed", cell_count_json(result->untimed_count)));
	TRY(json_set(top, "logs", part = json_object()));
	for (size_t side = 0; side < DIFF_SIDES; side++)
		TRY(json_set(part, diff_side_names[side], json_text(result->folders[side])));
	return NULL;
}

static struct error *write_json(const struct comparison *result, FILE *out)
{
	const struct verdict *verdict = &result->verdict;
	const struct measure_change *change = &verdict->changes[verdict->measure];
	json_auto_t *top = NULL;
	json_t *functions;

	TRY_ALLOC(top = json_pack("{s:s, s:f, s:[f, f], s:I, s:b, s:s}", "verdict",
				  verdict_names[verdict->kind], "change_percent", change->percent,
				  "interval", change->interval.low, change->interval.high, "runs",
				  (json_int_t)result->pair_count, "is_clear", verdict->is_clear,
				  "measure", measure_names[verdict->measure].key));
	TRY(json_set(top, "functions", functions = json_array()));
	ARRAY_EACH(function, &result->functions)
		TRY(json_append(functions, function_json(function)));
	TRY(add_details(top, result));
	return json_write_line(TAKE(top), out);
}

struct error *comparison_write(const struct comparison *result,
			       const struct compare_options *options, FILE *out)
{
	if (options->is_json)
		return write_json(result, out);
	write_text(result, options, out);
	return NULL;
}
