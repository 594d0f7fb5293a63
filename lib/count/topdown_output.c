#include "count/topdown_output.h"

#include <math.h>

#include "base/clock.h"
#include "base/json.h"

enum {
	BAR_COLUMNS = 40,
	TITLE_COLUMNS = 22,
	THREAD_NAME_COLUMNS = 16,
};

/* One kind of core in one row of counts. */
struct topdown_result {
	const struct count_row *row;
	const struct topdown_core *core;
	struct topdown_shares shares;
	enum topdown_node bottleneck;
	bool is_user_only;
};

struct topdown_results {
	ARRAY_MEMBERS(struct topdown_result);
	bool has_uncounted; /* a target ran, and has no result */
};

static struct error *add_result(const struct stat_output *output, const struct count_row *row,
				const struct topdown_core *core, struct topdown_results *results)
{
	struct topdown_result result = { row, core };
	struct topdown_counts groups[TOPDOWN_MOST_GROUPS];
	bool has_run = false;

	for (size_t i = 0; i < TOPDOWN_MOST_GROUPS; i++)
		groups[i] = topdown_counts_none();
	ARRAY_EACH(member, &core->members) {
		const struct count *count = &row->counts[member->listed];

		has_run |= count->state == COUNT_NOT_COUNTED || count->value;
		if (count->state != COUNT_COUNTED)
			continue;
		groups[member->group].values[member->event] = (double)count->value;
		groups[member->group].coverage = count->coverage;
		result.is_user_only |= counters_lack_kernel(output->counters, member->listed);
	}
	if (!topdown_evaluate(core->model, groups, TOPDOWN_MOST_GROUPS, &result.shares)) {
		results->has_uncounted |= has_run;
		return NULL;
	}
	result.bottleneck = topdown_bottleneck(&result.shares);
	return ARRAY_PUSH(results, result);
}

static bool has(const struct topdown_result *result, size_t node)
{
	return !isnan(result->shares.percent[node]);
}

/* With a part of the first level missing, the largest loss may be that one. */
static bool knows_bottleneck(const struct topdown_result *result)
{
	for (size_t node = 0; node < TOPDOWN_SMT; node++)
		if (topdown_is_first_level(node) && result->core->model->formulas[node] &&
		    !has(result, node))
			return false;
	return true;
}

static const char *command_for(const struct topdown_result *result)
{
	return result->bottleneck == TOPDOWN_MEMORY && !result->core->is_arm
		       ? "pmcprof record --data"
		       : topdown_nodes[result->bottleneck].command;
}

static double seconds(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_S;
}

static void print_tree(const struct topdown_result *result, bool names_pmu, FILE *stream)
{
	const struct topdown_model *model = result->core->model;
	const struct topdown_node_words *worst = &topdown_nodes[result->bottleneck];

	fprintf(stream, "%s%s%s: shares of %s%s\n\n", model->title, names_pmu ? ", " : "",
		names_pmu ? result->core->pmu : "",
		model->width ? "the pipeline's slots" : "cycles",
		result->is_user_only ? ", user space only" : "");
	for (size_t node = 0; node < TOPDOWN_NODES; node++) {
		int indent = topdown_is_first_level(node) ? 0 : 2;

		if (!model->formulas[node])
			continue;
		fprintf(stream, "%*s%-*s", indent, "", TITLE_COLUMNS - indent,
			topdown_nodes[node].title);
		if (!has(result, node)) {
			fputs("<not counted>\n", stream);
			continue;
		}

		long length = lround(result->shares.percent[node] * BAR_COLUMNS / 100);

		fprintf(stream, "%5.1f%%%s", result->shares.percent[node], length ? "  " : "");
		for (long i = 0; i < length; i++)
			fputc(indent ? '-' : '#', stream);
		if (result->shares.coverage[node] < 99.5)
			fprintf(stream, "  (coverage %.0f%%)", result->shares.coverage[node]);
		fputc('\n', stream);
	}
	if (knows_bottleneck(result))
		fprintf(stream, "\nBottleneck: %s. `%s` finds the code.\n", worst->meaning,
			command_for(result));
	fputc('\n', stream);
}

static bool has_column(const struct topdown_plan *plan, size_t node)
{
	return topdown_is_first_level(node) && plan->items->model->formulas[node];
}

static void print_heading(const struct stat_output *output, const struct topdown_plan *plan)
{
	enum count_split split = output->options->counting.split;
	FILE *stream = output->stream;

	if (output->options->interval_ns)
		fprintf(stream, "%10s", "TIME");
	if (split == COUNT_PER_CPU)
		fprintf(stream, "%5s", "CPU");
	if (split == COUNT_PER_THREAD)
		fprintf(stream, "%9s  %-*s", "TID", THREAD_NAME_COLUMNS, "THREAD");
	if (plan->count > 1)
		fprintf(stream, "  %-12s", "CORE");
	for (size_t node = 0; node < TOPDOWN_NODES; node++)
		if (has_column(plan, node))
			fprintf(stream, "%10s", topdown_nodes[node].heading);
	fputs("  COVERAGE  BOTTLENECK\n", stream);
}

static double coverage_of(const struct topdown_result *result)
{
	double least = 100;

	for (size_t node = 0; node < TOPDOWN_NODES; node++)
		if (has(result, node))
			least = MIN(least, result->shares.coverage[node]);
	return least;
}

static void print_line(const struct stat_output *output, const struct topdown_plan *plan,
		       const struct topdown_result *result)
{
	enum count_split split = output->options->counting.split;
	FILE *stream = output->stream;

	if (output->options->interval_ns)
		fprintf(stream, "%10.3f", seconds(output->time_ns));
	if (split == COUNT_PER_CPU)
		fprintf(stream, "%5u", result->row->cpu);
	if (split == COUNT_PER_THREAD) {
		fprintf(stream, "%9u  ", result->row->thread.tid);
		text_write_fitted(stream, result->row->thread.name, THREAD_NAME_COLUMNS);
	}
	if (plan->count > 1)
		fprintf(stream, "  %-12s", result->core->pmu);
	for (size_t node = 0; node < TOPDOWN_NODES; node++) {
		if (has_column(plan, node) && has(result, node))
			fprintf(stream, "%9.1f%%", result->shares.percent[node]);
		else if (has_column(plan, node))
			fprintf(stream, "%10s", "-");
	}
	fprintf(stream, "%9.1f%%  %s%s\n", coverage_of(result),
		knows_bottleneck(result) ? topdown_nodes[result->bottleneck].title : "-",
		result->is_user_only ? " (user space)" : "");
}

static void print_table(const struct stat_output *output, const struct topdown_plan *plan,
			const struct topdown_results *results)
{
	const struct stat_options *options = output->options;
	bool is_tree = !options->interval_ns && options->counting.split == COUNT_TOTAL;

	if (!is_tree && output->is_first)
		print_heading(output, plan);
	ARRAY_EACH(result, results) {
		if (is_tree)
			print_tree(result, plan->count > 1, output->stream);
		else
			print_line(output, plan, result);
	}
	if (options->interval_ns)
		return;
	if (!results->count && !results->has_uncounted)
		fputs("The target did not run.\n", output->stream);
	fprintf(output->stream, "%s%.6f s elapsed: ", is_tree ? "" : "\n",
		seconds(output->time_ns));
	text_write(output->stream, target_description(options->counting.target), "");
	fputc('\n', output->stream);
}

static void print_csv(const struct stat_output *output, const struct topdown_results *results)
{
	FILE *stream = output->stream;

	if (output->is_first)
		stat_output_csv_heading(output, "pmu,node,level,percent,coverage,user_only");
	ARRAY_EACH(result, results)
		for (size_t node = 0; node < TOPDOWN_NODES; node++) {
			if (!has(result, node))
				continue;
			stat_output_csv_place(output, result->row);
			fprintf(stream, ",%s,%s,%d,%.2f,%.2f,%d\n", result->core->pmu,
				topdown_nodes[node].key, topdown_is_first_level(node) ? 1 : 2,
				result->shares.percent[node], result->shares.coverage[node],
				result->is_user_only);
		}
}

static void add_json(const struct topdown_result *result, enum count_split split,
		     struct json_stream *json)
{
	const struct topdown_model *model = result->core->model;

	json_stream_object(json, NULL);
	json_stream_value(json, "processor", json_string(model->title));
	json_stream_value(json, "pmu", json_text(result->core->pmu));
	json_stream_value(json, "unit", json_string(model->width ? "slots" : "cycles"));
	if (split == COUNT_PER_CPU)
		json_stream_unsigned(json, "cpu", result->row->cpu);
	if (split == COUNT_PER_THREAD) {
		json_stream_value(json, "thread", json_text(result->row->thread.name));
		json_stream_unsigned(json, "tid", result->row->thread.tid);
		json_stream_unsigned(json, "pid", result->row->thread.pid);
	}
	for (size_t node = 0; node < TOPDOWN_NODES; node++)
		if (model->formulas[node])
			json_stream_value(json, topdown_nodes[node].key,
					  has(result, node)
						  ? json_real(result->shares.percent[node])
						  : json_null());
	json_stream_value(json, "coverage", json_real(coverage_of(result)));
	if (result->is_user_only)
		json_stream_value(json, "user_only", json_true());
	if (knows_bottleneck(result)) {
		json_stream_value(json, "bottleneck",
				  json_string(topdown_nodes[result->bottleneck].key));
		json_stream_value(json, "command", json_string(command_for(result)));
	}
	json_stream_close(json);
}

static struct error *print_json(const struct stat_output *output,
				const struct topdown_results *results)
{
	struct json_stream json = { output->stream };

	json_stream_object(&json, NULL);
	json_stream_value(&json, "time", json_real(seconds(output->time_ns)));
	json_stream_value(&json, "seconds", json_real(seconds(output->length_ns)));
	json_stream_array(&json, "topdown");
	ARRAY_EACH(result, results)
		add_json(result, output->options->counting.split, &json);
	json_stream_close(&json);
	json_stream_close(&json);
	return json_stream_finish(&json);
}

struct error *topdown_output_print(const struct stat_output *output,
				   const struct topdown_plan *plan)
{
	AUTO_ARRAY struct topdown_results results = { 0 };

	ARRAY_EACH(row, output->rows)
		ARRAY_EACH(core, plan)
			TRY(add_result(output, row, core, &results));
	if (!results.count && results.has_uncounted &&
	    (output->is_first || !output->options->interval_ns))
		notice(output->options->counting.messages,
		       "the top-down events were not counted: the run was too short, other programs "
		       "hold the counters, or a hypervisor hides those events");
	if (output->options->format == STAT_JSON)
		return print_json(output, &results);
	if (output->options->format == STAT_CSV)
		print_csv(output, &results);
	else
		print_table(output, plan, &results);
	return NULL;
}
