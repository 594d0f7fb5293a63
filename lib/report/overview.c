#include "report/cells.h"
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

static void write_event(const struct report *report)
{
	const struct selection *selection = &report->analysis->selection;
	const struct catalog *catalog = report->analysis->catalog;
	const char *before = " (also ";
	FILE *out = report->out;

	fputs("Event:   ", out);
	text_write(out, selection->name, "");
	if (selection->weighing == WEIGH_EVENTS)
		fprintf(out, ", %s", cell_amount(report->whole.amount, selection->unit).text);
	for (uint32_t event = 0; event < catalog->events.count; event++) {
		if (selection_has(selection, event))
			continue;
		fputs(before, out);
		text_write(out, catalog->events.items[event].name, "");
		before = ", ";
	}
	fputs(before[0] == ',' ? ": choose with --event)\n" : "\n", out);
}

struct error *report_write_overview(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	uint64_t ends[LOG_STACK_ENDS];
	uint64_t unresolved = 0;
	FILE *out = report->out;

	if (report_names_functions(report->options))
		TRY(selection_unresolved(&analysis->selection, &analysis->profile, &unresolved));
	selection_stack_ends(&analysis->selection, &analysis->profile, ends);
	write_target(analysis->catalog, out);
	write_event(report);
	fprintf(out, "Samples: %s%s, ", text_count(report->whole.samples).text,
		filter_is_set(&report->options->profile.filter) ? " pass the filters" : "");
	if (report_names_functions(report->options))
		fprintf(out, "%s unresolved, ", text_count(unresolved).text);
	fprintf(out, "%s lost\nStacks:  ",
		text_count(load_lost_samples(&analysis->summary.status)).text);
	cell_write_stack_ends(out, ends);
	fputs("\n\n", out);
	return NULL;
}

struct error *report_overview_json(const struct report *report, json_t **out)
{
	const struct analysis *analysis = report->analysis;
	const struct log_status *status = &analysis->summary.status;
	json_auto_t *overview = NULL;
	uint64_t ends[LOG_STACK_ENDS];
	uint64_t unresolved;

	selection_stack_ends(&analysis->selection, &analysis->profile, ends);
	TRY_ALLOC(overview = json_object());
	TRY(json_set(overview, "event", json_text(analysis->selection.name)));
	TRY(json_set(overview, "samples", cell_count_json(report->whole.samples)));
	TRY(json_set(overview, "weight", cell_count_json(report->whole.amount)));
	TRY(json_set(overview, "unit", json_string(cell_unit_name(analysis->selection.unit))));
	TRY(json_set(overview, "lost", cell_count_json(load_lost_samples(status))));
	TRY(json_set(overview, "complete", json_boolean(log_status_is_complete(status))));
	TRY(json_set(overview, "whole_stacks", json_real(cell_whole_share(ends))));
	if (report_names_functions(report->options)) {
		TRY(selection_unresolved(&analysis->selection, &analysis->profile, &unresolved));
		TRY(json_set(overview, "unresolved", cell_count_json(unresolved)));
	}
	*out = TAKE(overview);
	return NULL;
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
	if (label->kind != BY_THREAD && label->kind != BY_PROCESS)
		return NULL;

	const struct catalog_thread *thread = catalog_thread(catalog, label->thread);

	TRY(json_set(row, "host",
		     json_text(catalog_recording(catalog, thread->recording)->header.host)));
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
