#include <math.h>

#include "profile/columns.h"
#include "profile/flat.h"
#include "report/cells.h"
#include "report/format.h"
#include "report/json_list.h"

struct flat_table {
	const struct report *report;
	struct flat *flat;
	const struct columns *columns;
	int widths[2 * LOG_MOST_EVENTS]; /* of `columns` */
	int samples_width;
	int amount_width; /* 0: there is no such column */
	size_t object_width;
};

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
	ARRAY_EACH(row, table->flat) {
		for (size_t i = 0; i < column_count; i++)
			table->widths[i] = widen(table->widths[i],
						 columns_text(table->columns, i, row->label).text);
		if (table->object_width)
			table->object_width =
				cell_widen(table->object_width,
					   labels_get(report->labels, row->label)->object);
	}
}

static void write_titles(const struct flat_table *table)
{
	const struct report *report = table->report;
	bool is_time = report->analysis->selection.unit == LOG_UNIT_NANOSECONDS;
	enum grouping by = report->options->by;
	FILE *out = report->out;

	fprintf(out, "%7s  %7s  %*s  ", "Self", "Total", table->samples_width, "Samples");
	if (table->amount_width)
		fprintf(out, "%*s  ", table->amount_width, is_time ? "Time" : "Events");
	for (size_t i = 0; i < columns_count(table->columns); i++) {
		const char *title = columns_title(table->columns, i);

		fprintf(out, "%*s", table->widths[i] - widen(0, title), "");
		cell_write_name(out, title, 0);
	}
	if (table->object_width)
		cell_write_name(out, "Object", table->object_width);
	if (by == BY_THREAD || by == BY_PROCESS)
		fprintf(out, "%7s  ", "PID");
	if (by == BY_THREAD)
		fprintf(out, "%7s  ", "TID");
	fprintf(out, "%s\n", cell_titles[by]);
}

static void write_label(const struct report *report, const struct label *label)
{
	const struct catalog *catalog = report->analysis->catalog;
	const struct catalog_thread *thread = NULL;
	const char *remark = label->file ? label->function : NULL;
	FILE *out = report->out;

	if (label->kind == BY_THREAD || label->kind == BY_PROCESS) {
		thread = catalog_thread(catalog, label->thread);
		fprintf(out, "%7d  ", (int32_t)thread->pid);
	}
	if (label->kind == BY_THREAD)
		fprintf(out, "%7d  ", (int32_t)thread->tid);
	if (thread && catalog->recordings.count > 1)
		remark = catalog_recording(catalog, thread->recording)->header.host;
	if (label->kind == BY_OBJECT && strcmp(label->path, label->name) != 0)
		remark = label->path;
	text_write(out, label->name, "");
	if (remark) {
		fputs(" (", out);
		text_write(out, remark, "");
		fputc(')', out);
	}
	fputc('\n', out);
}

static void write_row(const struct flat_table *table, const struct flat_row *row)
{
	const struct report *report = table->report;
	const struct label *label = labels_get(report->labels, row->label);
	FILE *out = report->out;

	fprintf(out, "%6.2f%%  %6.2f%%  %*s  ", report_share(report, row->self),
		report_share(report, row->total), table->samples_width,
		text_count(row->self.samples).text);
	if (table->amount_width)
		fprintf(out, "%*s  ", table->amount_width,
			cell_amount(row->self.amount, report->analysis->selection.unit).text);
	for (size_t i = 0; i < columns_count(table->columns); i++)
		fprintf(out, "%*s  ", table->widths[i],
			columns_text(table->columns, i, row->label).text);
	if (table->object_width)
		cell_write_name(out, label->object, table->object_width);
	write_label(report, label);
}

static struct error *write_text(struct flat_table *table)
{
	size_t most = table->report->options->most_rows;
	size_t hidden = most && table->flat->count > most ? table->flat->count - most : 0;

	table->flat->count -= hidden;
	TRY(report_write_overview(table->report));
	measure(table);
	write_titles(table);
	ARRAY_EACH(row, table->flat)
		write_row(table, row);
	cell_write_hidden(table->report->out, hidden);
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
	json_auto_t *overview = NULL;
	struct json_list rows;

	TRY(report_overview_json(table->report, &overview));
	TRY(json_list_open(&rows, overview, "rows", table->report->out));
	ARRAY_EACH(row, table->flat) {
		json_auto_t *item = NULL;

		TRY(report_row_json(table->report, row->label, row->self, row->total, &item));
		for (size_t i = 0; i < columns_count(table->columns); i++)
			TRY(add_column(item, table->columns, i, row->label));
		TRY(json_list_add(&rows, item));
	}
	json_list_close(&rows);
	return NULL;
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
	SCOPED(flat) flat = { 0 };
	AUTO(columns) *columns = NULL;

	TRY(flat_of_profile(&flat, &analysis->profile, &analysis->selection, report->labels));
	drop_light_rows(&flat, report->least);
	TRY(columns_create(&analysis->profile, &analysis->selection, report->labels, &columns));

	struct flat_table table = { .report = report, .flat = &flat, .columns = columns };

	return report->options->is_json ? write_json(&table) : write_text(&table);
}
