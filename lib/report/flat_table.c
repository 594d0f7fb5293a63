#include <math.h>

#include "profile/columns.h"
#include "profile/flat.h"
#include "report/format.h"

/* What a row says besides its weights. */
struct row_details {
	uint32_t processes;	   /* of a command */
	uint32_t wait_call;	   /* the label of the call that it waited in longest */
	uint64_t wait_call_amount; /* spent in that call; 0: there is none */
};

struct wait_call_sum {
	struct sibling_key key; /* the labels of the row and of the call */
	uint64_t amount;
};

struct process_of_label {
	struct process_of_label_key {
		WITHOUT_PADDING(uint32_t label; uint32_t recording; uint32_t pid;)
	} key;
};

struct flat_table {
	const struct report *report;
	struct flat flat;
	struct columns *columns;
	ARRAY(struct row_details) details; /* by label */
	struct text_line line;
	int widths[2 * LOG_MOST_EVENTS]; /* of `columns` */
	int samples_width;
	/* A width of 0: there is no such column. */
	int amount_width;
	size_t object_width;
};

static void flat_table_release(struct flat_table *table)
{
	flat_release(&table->flat);
	columns_cleanup(&table->columns);
	free(table->details.items);
}

static struct error *count_processes(struct flat_table *table)
{
	const struct analysis *analysis = table->report->analysis;
	AUTO_TABLE TABLE(struct process_of_label) seen = { 0 };

	for (size_t id = 0; id < analysis->profile.entries.count; id++) {
		const struct profile_entry *entry = profile_entry(&analysis->profile, id);
		const struct catalog_thread *thread =
			catalog_thread(analysis->catalog, entry->thread);
		struct process_of_label_key key = { .recording = thread->recording,
						    .pid = thread->pid };
		struct process_of_label *process;
		bool is_new;

		if (!selection_has(&analysis->selection, entry->event))
			continue;
		TRY(labels_of_self(table->report->labels, entry, &key.label));
		TRY(TABLE_INTERN(&seen, key, &process, &is_new));
		table->details.items[key.label].processes += is_new;
	}
	return NULL;
}

static struct error *find_wait_calls(struct flat_table *table)
{
	const struct analysis *analysis = table->report->analysis;
	AUTO_TABLE TABLE(struct wait_call_sum) sums = { 0 };
	struct selection blocked;

	if (!error_absent(
		    selection_find(analysis->catalog, LOG_OFF_CPU_EVENT, WEIGH_EVENTS, &blocked)) ||
	    !selection_has(&analysis->selection, blocked.event))
		return NULL;
	for (size_t id = 0; id < analysis->profile.entries.count; id++) {
		const struct profile_entry *entry = profile_entry(&analysis->profile, id);
		struct wait_call_sum *sum;
		uint32_t label, call;

		if (entry->event != blocked.event)
			continue;
		TRY(labels_of_self(table->report->labels, entry, &label));
		TRY(labels_of_wait_call(table->report->labels, entry->stack, &call));
		if (call == LABEL_NONE)
			continue;
		TRY(TABLE_INTERN(&sums, ((struct sibling_key){ label, call }), &sum, NULL));
		sum->amount += selection_weigh(&analysis->selection, entry->weight).amount;
		if (sum->amount > table->details.items[label].wait_call_amount)
			table->details.items[label] = (struct row_details){ 0, call, sum->amount };
	}
	return NULL;
}

/* NULL unless that one call has most of the row's self weight. */
static const char *wait_call_of(const struct flat_table *table, const struct flat_row *row)
{
	const struct row_details *details = &table->details.items[row->label];

	if (details->wait_call_amount <= row->self.amount / 2)
		return NULL;
	return labels_get(table->report->labels, details->wait_call)->name;
}

static int widen(int width, const char *text)
{
	int needed = (int)text_columns(text);

	return MAX(width, needed);
}

static void measure(struct flat_table *table)
{
	const struct report *report = table->report;
	const struct selection *selection = &report->analysis->selection;
	size_t column_count = columns_count(table->columns);

	table->samples_width = widen(strlen("Samples"), text_count(report->whole.samples).text);
	if (selection->weighing == WEIGH_EVENTS && !column_count)
		table->amount_width = cell_amount_width(report->whole.amount, selection->unit);
	for (size_t i = 0; i < column_count; i++)
		table->widths[i] = widen(0, columns_title(table->columns, i));
	if (cell_has_objects(report->options->by))
		table->object_width = strlen("Object");
	ARRAY_EACH(row, &table->flat) {
		for (size_t i = 0; i < column_count; i++)
			table->widths[i] = widen(table->widths[i],
						 columns_text(table->columns, i, row->label).text);
		if (table->object_width)
			table->object_width =
				line_widen(&table->line, table->object_width,
					   labels_get(report->labels, row->label)->object);
	}
}

static void write_titles(struct flat_table *table)
{
	const struct report *report = table->report;
	enum grouping by = report->options->by;
	struct text_line *line = &table->line;

	line_print(line, "%7s  %7s  %*s  ", "Self", "Total", table->samples_width, "Samples");
	if (table->amount_width)
		line_print(line, "%*s  ", table->amount_width,
			   cell_amount_title(&report->analysis->selection));
	for (size_t i = 0; i < columns_count(table->columns); i++) {
		const char *title = columns_title(table->columns, i);

		line_print(line, "%*s", table->widths[i] - widen(0, title), "");
		line_cell(line, title, text_columns(title));
	}
	if (table->object_width)
		line_cell(line, "Object", table->object_width);
	if (by == BY_COMMAND)
		line_print(line, "%9s  ", "Processes");
	if (by == BY_THREAD || by == BY_PROCESS)
		line_print(line, "%7s  ", "PID");
	if (by == BY_THREAD)
		line_print(line, "%7s  ", "TID");
	line_print(line, "%s", cell_titles[by]);
	line_end(line);
}

static struct error *write_task(struct flat_table *table, const struct label *label)
{
	const struct catalog *catalog = table->report->analysis->catalog;
	const struct catalog_thread *thread = catalog_thread(catalog, label->thread);
	struct text_line *line = &table->line;

	line_print(line, "%7d  ", (int32_t)thread->pid);
	if (label->kind == BY_THREAD)
		line_print(line, "%7d  ", (int32_t)thread->tid);
	line_name(line, label->name, 0);
	if (catalog->recordings.count > 1)
		line_remark(line, catalog_recording(catalog, thread->recording)->header.host, 0);
	if (label->kind == BY_PROCESS && thread->command_line[0] &&
	    strcmp(thread->command_line, label->name) != 0)
		return line_command(line, thread->command_line);
	return NULL;
}

static struct error *write_label(struct flat_table *table, const struct flat_row *row)
{
	const struct label *label = labels_get(table->report->labels, row->label);
	const char *wait_call = wait_call_of(table, row);
	struct text_line *line = &table->line;

	if (label->kind == BY_THREAD || label->kind == BY_PROCESS)
		return write_task(table, label);
	if (label->kind == BY_COMMAND)
		line_print(line, "%9s  ",
			   text_count(table->details.items[row->label].processes).text);
	line_name(line, label->name, 0);
	if (label->kind == BY_OBJECT && strcmp(label->path, label->unmarked_name) != 0)
		line_remark(line, label->path, 0);
	else if (label->file || label->kind == BY_ADDRESS)
		line_remark(line, label->function, 0);
	if (wait_call && line_room(line, strlen(" -> ")) >= text_columns(wait_call)) {
		line_print(line, " -> ");
		line_name(line, wait_call, 0);
	}
	return NULL;
}

static struct error *write_row(struct flat_table *table, const struct flat_row *row)
{
	const struct report *report = table->report;
	struct text_line *line = &table->line;

	line_print(line, "%6.2f%%  %6.2f%%  %*s  ", report_share(report, row->self),
		   report_share(report, row->total), table->samples_width,
		   text_count(row->self.samples).text);
	if (table->amount_width)
		line_print(line, "%*s  ", table->amount_width,
			   cell_amount(row->self.amount, report->analysis->selection.unit).text);
	for (size_t i = 0; i < columns_count(table->columns); i++)
		line_print(line, "%*s  ", table->widths[i],
			   columns_text(table->columns, i, row->label).text);
	if (table->object_width)
		line_cell(line, labels_get(report->labels, row->label)->object,
			  table->object_width);
	TRY(write_label(table, row));
	line_end(line);
	return NULL;
}

static struct error *write_text(struct flat_table *table)
{
	report_write_overview(table->report);
	measure(table);
	write_titles(table);
	ARRAY_EACH(row, &table->flat)
		TRY(write_row(table, row));
	return NULL;
}

static struct error *add_column(json_t *row, const struct columns *columns, size_t column,
				uint32_t label)
{
	bool is_ratio = columns_is_ratio(columns, column);
	const char *kind = is_ratio ? "ratios" : "events";
	double value = columns_value(columns, column, label);
	AUTO_FREE char *key = NULL;

	TRY_ALLOC(key = text_valid_utf8(columns_key(columns, column)));
	if (!json_object_get(row, kind))
		TRY(json_set(row, kind, json_object()));
	return json_set(json_object_get(row, kind), key,
			isnan(value) ? json_null()
			: is_ratio   ? json_real(value)
				     : cell_count_json(columns_amount(columns, column, label)));
}

static struct error *write_json(const struct flat_table *table)
{
	struct json_stream json;

	TRY(report_start_json(table->report, &json));
	json_stream_array(&json, "rows");
	ARRAY_EACH(row, &table->flat) {
		uint32_t processes = table->details.items[row->label].processes;
		const char *wait_call = wait_call_of(table, row);
		json_auto_t *item = NULL;

		TRY(report_row_json(table->report, row->label, row->self, row->total, &item));
		if (processes)
			TRY(json_set(item, "processes", json_integer(processes)));
		if (wait_call)
			TRY(json_set(item, "waits_in", json_text(wait_call)));
		for (size_t i = 0; i < columns_count(table->columns); i++)
			TRY(add_column(item, table->columns, i, row->label));
		json_stream_value(&json, NULL, TAKE(item));
	}
	json_stream_close(&json);
	return report_finish_json(&json);
}

static void drop_light_rows(struct flat *flat, uint64_t least)
{
	size_t kept = 0;

	ARRAY_EACH(row, flat)
		if (row->total.amount >= least)
			flat->items[kept++] = *row;
	flat->count = kept;
}

struct error *report_flat(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	SCOPED(flat_table) table = { .report = report, .line = report_line(report) };
	enum grouping by = report->options->by;

	TRY(flat_of_profile(&table.flat, &analysis->profile, &analysis->selection, report->labels));
	drop_light_rows(&table.flat, report->least);
	if (report->options->profile.order != SORT_SELF)
		flat_sort(&table.flat, report->labels, report->options->profile.order);
	TRY(columns_create(&analysis->profile, &analysis->selection, report->labels,
			   &table.columns));
	TRY(ARRAY_RESIZE(&table.details, labels_count(report->labels)));
	if (by == BY_COMMAND)
		TRY(count_processes(&table));
	if (by == BY_FUNCTION)
		TRY(find_wait_calls(&table));
	return report->options->is_json ? write_json(&table) : write_text(&table);
}
