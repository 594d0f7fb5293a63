#include <inttypes.h>

#include "log/coverage.h"
#include "perf/topdown.h"
#include "report/format.h"

enum {
	WIDEST_TARGET = 68 /* info gives all of it */
};

static void write_target(const struct catalog *catalog, FILE *out)
{
	fputs("Target:  ", out);
	if (catalog->recordings.count != 1) {
		fprintf(out, "%zu recordings\n", catalog->recordings.count);
		return;
	}

	const char *command = catalog_recording(catalog, 0)->header.command;
	size_t columns = text_columns(command);

	text_write_fitted(out, command, MIN(columns, WIDEST_TARGET));
	fputs(columns > WIDEST_TARGET ? "...\n" : "\n", out);
}

/* Clock times are repeated with their day, which may have been chosen for the user. */
static void write_window(const struct analysis *analysis, FILE *out)
{
	struct filter filter = analysis->summary.filter;
	uint64_t first_ns, last_ns;

	if (!filter_has_clock(&filter))
		return;
	catalog_span(analysis->catalog, &first_ns, &last_ns);
	filter_choose_days(&filter, first_ns, first_ns);
	fputs("Time:   ", out);
	if (filter.from_clock.is_set)
		fprintf(out, " from %s", clock_time_text(filter.from_clock.ns, true).text);
	if (filter.to_clock.is_set)
		fprintf(out, " until %s", clock_time_text(filter.to_clock.ns, true).text);
	fputc('\n', out);
}

static double coverage_of(const struct analysis *analysis, uint32_t event)
{
	return log_event_coverage(&analysis->catalog->event_counts[event],
				  &analysis->summary.status.totals);
}

static void write_events(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	const struct selection *selection = &analysis->selection;
	const struct catalog *catalog = analysis->catalog;
	const char *before = "Also:    ";
	FILE *out = report->out;

	fputs("Event:   ", out);
	text_write(out, selection->name, "");
	if (selection->weighing == WEIGH_EVENTS)
		fprintf(out, ", %s", cell_amount(report->whole.amount, selection->unit).text);
	cell_write_coverage(out, analysis);
	fputc('\n', out);
	for (uint32_t event = 0; event < catalog->events.count; event++) {
		if (selection_has(selection, event) && !catalog->hybrid_names[event])
			continue;
		if ((event == selection->event && !selection->is_sum) ||
		    topdown_model_of_event(catalog->events.items[event].name, &(size_t){ 0 }))
			continue;
		fputs(before, out);
		text_write(out, catalog->events.items[event].name, "");
		if (log_event_count_is_known(&catalog->event_counts[event]))
			fprintf(out, " (coverage %.1f%%)", coverage_of(analysis, event));
		before = ", ";
	}
	fputs(before[0] == ',' ? ": choose with --event\n" : "", out);
}

void report_write_overview(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	const struct filter *filter = &analysis->summary.filter;
	struct stack_ends ends = selection_count_ends(&analysis->selection, &analysis->profile);
	uint64_t unfocused = selection_total(&analysis->selection, &analysis->unfocused).amount;
	FILE *out = report->out;

	write_target(analysis->catalog, out);
	write_window(analysis, out);
	write_events(report);
	fprintf(out, "Samples: %s%s", text_count(report->whole.samples).text,
		filter_is_set(filter) ? " pass the filters" : "");
	if (filter->focus.count || filter->ignore.count)
		fprintf(out, " (%.2f%% of the weight)",
			percent_of(report->whole.amount, unfocused));
	if (report_names_functions(report->options))
		fprintf(out, ", %s unresolved", text_count(report->unresolved.samples).text);
	fprintf(out, ", %s lost\nStacks:  ",
		text_count(load_lost_samples(&analysis->summary.status)).text);
	if (report->whole.samples)
		cell_write_stack_ends(out, &ends);
	else
		fputs("none", out);
	fputs("\n\n", out);
}

static struct error *add_coverages(json_t *overview, const struct analysis *analysis)
{
	const struct catalog *catalog = analysis->catalog;
	json_t *events, *item;

	TRY(cell_add_coverage(overview, analysis));
	TRY(json_set(overview, "events", events = json_array()));
	for (uint32_t event = 0; event < catalog->events.count; event++) {
		TRY(json_append(events, item = json_object()));
		TRY(json_set(item, "name", json_text(catalog->events.items[event].name)));
		TRY(json_set(item, "coverage", json_real(coverage_of(analysis, event))));
	}
	return NULL;
}

struct error *report_start_json(const struct report *report, struct json_stream *out)
{
	const struct analysis *analysis = report->analysis;
	const struct log_status *status = &analysis->summary.status;
	struct stack_ends ends = selection_count_ends(&analysis->selection, &analysis->profile);
	json_auto_t *overview = NULL;

	TRY_ALLOC(overview = json_object());
	TRY(json_set(overview, "event", json_text(analysis->selection.name)));
	TRY(json_set(overview, "samples", cell_count_json(report->whole.samples)));
	TRY(json_set(overview, "weight", cell_count_json(report->whole.amount)));
	TRY(json_set(overview, "unit", json_string(cell_unit_name(analysis->selection.unit))));
	TRY(json_set(overview, "lost", cell_count_json(load_lost_samples(status))));
	TRY(json_set(overview, "complete", json_boolean(log_status_is_complete(status))));
	TRY(json_set(overview, "whole_stacks", json_real(ends.percent[LOG_STACK_WHOLE])));
	if (report_names_functions(report->options))
		TRY(json_set(overview, "unresolved", cell_count_json(report->unresolved.samples)));
	TRY(add_coverages(overview, analysis));
	*out = (struct json_stream){ .file = report->out };
	json_stream_object(out, NULL);
	json_stream_members(out, TAKE(overview));
	return NULL;
}

struct error *report_finish_json(struct json_stream *stream)
{
	json_stream_close(stream);
	return json_stream_finish(stream);
}

static struct error *add_address(json_t *row, uint64_t address)
{
	return json_set(row, "address", json_sprintf("0x%" PRIx64, address));
}

static struct error *add_identity(json_t *row, const struct catalog *catalog,
				  const struct label *label)
{
	if (label->path[0])
		TRY(json_set(row, "path", json_text(label->path)));
	if (label->function)
		TRY(json_set(row, "function", json_text(label->function)));
	if (label->file) {
		TRY(json_set(row, "file", json_text(label->file)));
		TRY(json_set(row, "line", json_integer(label->line)));
	}
	if (label->kind == BY_ADDRESS)
		TRY(add_address(row, label->address));
	if (label->is_guess)
		TRY(json_set(row, "guessed", json_true()));
	if (label->kind != BY_THREAD && label->kind != BY_PROCESS)
		return NULL;

	const struct catalog_thread *thread = catalog_thread(catalog, label->thread);

	TRY(json_set(row, "host",
		     json_text(catalog_recording(catalog, thread->recording)->header.host)));
	if (thread->command_line[0])
		TRY(json_set(row, "command_line", json_text(thread->command_line)));
	TRY(json_set(row, "pid", json_integer((int32_t)thread->pid)));
	return label->kind == BY_THREAD ? json_set(row, "tid", json_integer((int32_t)thread->tid))
					: NULL;
}

struct error *report_row_json(const struct report *report, uint32_t label, struct weight self,
			      struct weight total, json_t **out)
{
	const struct label *named = labels_get(report->labels, label);
	json_auto_t *row = NULL;

	TRY_ALLOC(row = json_object());
	TRY(json_set(row, "name", json_text(named->name)));
	TRY(json_set(row, "object", json_text(named->object)));
	TRY(json_set(row, "samples", cell_count_json(self.samples)));
	TRY(json_set(row, "self", json_real(report_share(report, self))));
	TRY(json_set(row, "total", json_real(report_share(report, total))));
	TRY(json_set(row, "weight", cell_count_json(self.amount)));
	TRY(add_identity(row, report->analysis->catalog, named));
	*out = TAKE(row);
	return NULL;
}
