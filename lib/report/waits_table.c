/*
 * `report --waits`: the longest single waits. Idle threads wait longest of all, so the waits that
 * fill the whole recording come last, and no one kind of wait may fill the list.
 */
#include "base/clock.h"
#include "profile/short_name.h"
#include "report/format.h"

enum {
	ROWS_PER_KIND = 5, /* unless there is only one kind */
	MOST_ROWS = 100,
	THROUGHOUT_PERCENT = 98,
};

/*
 * The waits of threads of one name, in one function, through one call. Waits for a CPU are of one
 * kind whatever their function, which is only where the thread happened to be.
 */
struct similar_waits {
	struct similar_waits_key {
		WITHOUT_PADDING(uint32_t thread_name; uint32_t event; uint32_t charged;
				uint32_t call;)
	} key;
	uint64_t count;
	uint64_t sum_ns;
	size_t listed[2];	     /* by is_throughout */
	struct id_map shown_callers; /* the last that were written out */
	bool is_shown;
};

struct listed_wait {
	struct single_wait wait;
	uint32_t kind;
	uint32_t charged; /* labels */
	uint32_t call;
	bool is_throughout;
};

struct waits_table {
	const struct report *report;
	TABLE(struct similar_waits) kinds;
	ARRAY(struct listed_wait) rows;
	struct id_map path; /* the labels of one stack, innermost first */
	struct text_line line;
	size_t thread_width;
	bool has_clock;
};

static void waits_table_release(struct waits_table *table)
{
	ARRAY_EACH(kind, &table->kinds)
		free(kind->shown_callers.items);
	TABLE_RELEASE(&table->kinds);
	free(table->rows.items);
	free(table->path.items);
}

static const struct catalog_recording *recording_of(const struct waits_table *table,
						    uint32_t thread)
{
	const struct catalog *catalog = table->report->analysis->catalog;

	return catalog_recording(catalog, catalog_thread(catalog, thread)->recording);
}

static bool is_throughout(const struct waits_table *table, const struct single_wait *wait)
{
	const struct catalog_recording *recording = recording_of(table, wait->thread);
	struct filter_window window = filter_window_of(&table->report->analysis->summary.filter,
						       recording->header.start_unix_ns);
	uint64_t end_ns = MIN(window.to_ns, recording->totals.time_ns);

	return end_ns > window.from_ns &&
	       percent_of(wait->length_ns, end_ns - window.from_ns) >= THROUGHOUT_PERCENT;
}

static bool is_run_queue(const struct waits_table *table, uint32_t event)
{
	return strcmp(table->report->analysis->catalog->events.items[event].name,
		      LOG_RUN_QUEUE_EVENT) == 0;
}

static struct error *add_series(struct waits_table *table, const struct wait_series *series)
{
	const struct report *report = table->report;
	const struct analysis *analysis = report->analysis;
	struct profile_entry entry = { .key = series->key };
	struct similar_waits_key key = {
		catalog_thread(analysis->catalog, entry.thread)->first_of_name, entry.event
	};
	struct similar_waits *kind;
	uint32_t charged, call = LABEL_NONE;
	bool passes;

	if (report->options->profile.event && !selection_has(&analysis->selection, entry.event))
		return NULL;
	TRY(stack_filter_apply(analysis->stacks, &entry.stack, &passes));
	if (!passes)
		return NULL;
	TRY(labels_of_self(report->labels, &entry, &charged));
	if (!is_run_queue(table, entry.event)) {
		TRY(labels_of_wait_call(report->labels, entry.stack, &call));
		key.charged = charged;
		key.call = call;
	}
	TRY(TABLE_INTERN(&table->kinds, key, &kind, NULL));
	kind->count += series->count;
	kind->sum_ns += series->sum_ns;
	ARRAY_EACH(wait, &series->longest) {
		struct listed_wait row = { *wait, kind - table->kinds.items, charged, call,
					   is_throughout(table, wait) };

		row.wait.stack = entry.stack;
		TRY(ARRAY_PUSH(&table->rows, row));
	}
	return NULL;
}

static int compare_waits(const void *first, const void *second)
{
	const struct single_wait *a = first, *b = second;

	return COMPARE(b->length_ns, a->length_ns) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->thread, b->thread);
}

static struct error *choose_rows(struct waits_table *table)
{
	size_t kept = 0, counts[2] = { 0 };

	ARRAY_EACH(series, table->report->waits)
		TRY(add_series(table, series));
	ARRAY_SORT(&table->rows, compare_waits);

	size_t most = table->kinds.count == 1 ? SINGLE_WAITS_KEPT : ROWS_PER_KIND;

	ARRAY_EACH(row, &table->rows) {
		size_t *listed = &table->kinds.items[row->kind].listed[row->is_throughout];

		if (*listed == most || counts[row->is_throughout] == MOST_ROWS)
			continue;
		++*listed;
		counts[row->is_throughout]++;
		table->rows.items[kept++] = *row;
	}
	table->rows.count = kept;
	return NULL;
}

static struct error *trace_path(struct waits_table *table, uint32_t stack)
{
	const struct catalog *catalog = table->report->analysis->catalog;
	struct label_chain chain;
	uint32_t mark;

	table->path.count = 0;
	for (; stack >= LOG_FIRST_NODE; stack = catalog_node(catalog, stack)->parent) {
		TRY(labels_of_frame(table->report->labels, catalog_node(catalog, stack)->frame,
				    &chain));
		for (size_t i = 0; i < chain.count; i++)
			TRY(ARRAY_PUSH(&table->path, chain.ids[i]));
	}
	TRY(labels_of_stack_end(table->report->labels, stack, &mark));
	return mark == LABEL_NONE ? NULL : ARRAY_PUSH(&table->path, mark);
}

static const char *name_of(const struct waits_table *table, uint32_t label)
{
	return labels_get(table->report->labels, label)->name;
}

/* The callers of the charged function, as many as the line holds, unless they were just shown. */
static struct error *write_callers(struct waits_table *table, const struct listed_wait *row)
{
	enum {
		WIDEST_CALLER = 40
	};
	struct id_map *shown = &table->kinds.items[row->kind].shown_callers;
	struct text_line *line = &table->line;
	size_t at = 0;

	TRY(trace_path(table, row->wait.stack));
	while (at < table->path.count && table->path.items[at++] != row->charged)
		continue;

	size_t count = table->path.count - at;

	if (!count || (count == shown->count && !memcmp(shown->items, table->path.items + at,
							count * sizeof(*shown->items))))
		return NULL;
	TRY(ARRAY_RESIZE(shown, count));
	memcpy(shown->items, table->path.items + at, count * sizeof(*shown->items));
	line_print(line, "%10s", "");
	for (; at < table->path.count; at++) {
		struct short_name room;
		const char *name =
			short_name(name_of(table, table->path.items[at]),
				   line->columns == SIZE_MAX ? SIZE_MAX : WIDEST_CALLER, &room);

		if (line_room(line, strlen(" <- ") + strlen(" ...")) < text_columns(name)) {
			line_print(line, " ...");
			break;
		}
		line_print(line, " <- ");
		line->used += text_write(line->out, name, "");
	}
	line_end(line);
	return NULL;
}

static void write_titles(struct waits_table *table)
{
	struct text_line *line = &table->line;

	line_print(line, "%9s  %9s  ", "Length", "Start");
	if (table->has_clock)
		line_print(line, "%-12s  ", "Clock");
	line_print(line, "%7s  ", "TID");
	line_cell(line, "Thread", table->thread_width);
	line_print(line, "Function");
	line_end(line);
}

static struct error *write_row(struct waits_table *table, const struct listed_wait *row)
{
	const struct catalog_thread *thread =
		catalog_thread(table->report->analysis->catalog, row->wait.thread);
	uint64_t start_unix_ns = recording_of(table, row->wait.thread)->header.start_unix_ns;
	struct similar_waits *kind = &table->kinds.items[row->kind];
	const char *call = is_run_queue(table, row->wait.event) ? "[" LOG_RUN_QUEUE_EVENT "]"
			   : row->call != LABEL_NONE		? name_of(table, row->call)
								: NULL;
	struct text_line *line = &table->line;

	line_print(line, "%9s  %8.3fs  ", text_duration(row->wait.length_ns).text,
		   (double)row->wait.start_ns / NS_PER_S);
	if (table->has_clock)
		line_print(line, "%-12s  ",
			   start_unix_ns
				   ? clock_time_text(start_unix_ns + row->wait.start_ns, false).text
				   : "");
	line_print(line, "%7d  ", (int32_t)thread->tid);
	line_cell(line, thread->name, table->thread_width);
	line_name(line, name_of(table, row->charged), 0);
	if (call && line_room(line, strlen(" -> ")) >= text_columns(call)) {
		line_print(line, " -> ");
		line_name(line, call, 0);
	}
	line_end(line);
	TRY(write_callers(table, row));
	if (!kind->is_shown && kind->count > kind->listed[false] + kind->listed[true])
		fprintf(line->out, "%10s one of %s such waits, which average %s\n", "",
			text_count(kind->count).text,
			text_duration(kind->sum_ns / kind->count).text);
	kind->is_shown = true;
	return NULL;
}

static struct error *write_text(struct waits_table *table)
{
	enum {
		CLOCK_TERMINAL = 100 /* columns; a narrower one leaves out the clock */
	};
	const struct catalog *catalog = table->report->analysis->catalog;
	bool has_heading = false;

	table->thread_width = strlen("Thread");
	ARRAY_EACH(row, &table->rows) {
		table->thread_width = line_widen(&table->line, table->thread_width,
						 catalog_thread(catalog, row->wait.thread)->name);
		table->has_clock |= recording_of(table, row->wait.thread)->header.start_unix_ns &&
				    table->line.columns >= CLOCK_TERMINAL;
	}
	report_write_overview(table->report);
	write_titles(table);
	ARRAY_EACH(row, &table->rows)
		if (!row->is_throughout)
			TRY(write_row(table, row));
	ARRAY_EACH(row, &table->rows) {
		if (!row->is_throughout)
			continue;
		if (!has_heading)
			fputs("\nWaiting all of the time:\n", table->line.out);
		has_heading = true;
		TRY(write_row(table, row));
	}
	return NULL;
}

static struct error *add_json_row(struct waits_table *table, const struct listed_wait *row,
				  json_t *item)
{
	const struct catalog *catalog = table->report->analysis->catalog;
	const struct catalog_thread *thread = catalog_thread(catalog, row->wait.thread);
	uint64_t start_unix_ns = recording_of(table, row->wait.thread)->header.start_unix_ns;
	json_t *stack;

	TRY(json_set(item, "name", json_text(name_of(table, row->charged))));
	TRY(json_set(item, "object",
		     json_text(labels_get(table->report->labels, row->charged)->object)));
	if (row->call != LABEL_NONE)
		TRY(json_set(item, "waits_in", json_text(name_of(table, row->call))));
	TRY(json_set(item, "event", json_text(catalog->events.items[row->wait.event].name)));
	TRY(json_set(item, "weight", cell_count_json(row->wait.length_ns)));
	TRY(json_set(item, "start_ns", cell_count_json(row->wait.start_ns)));
	if (start_unix_ns)
		TRY(json_set(item, "start_unix_ns",
			     cell_count_json(start_unix_ns + row->wait.start_ns)));
	TRY(json_set(item, "pid", json_integer((int32_t)thread->pid)));
	TRY(json_set(item, "tid", json_integer((int32_t)thread->tid)));
	TRY(json_set(item, "thread", json_text(thread->name)));
	TRY(json_set(item, "throughout", json_boolean(row->is_throughout)));
	TRY(json_set(item, "stack", stack = json_array()));
	TRY(trace_path(table, row->wait.stack));
	for (size_t at = table->path.count; at-- > 0;)
		TRY(json_append(stack, json_text(name_of(table, table->path.items[at]))));
	return NULL;
}

static struct error *write_json(struct waits_table *table)
{
	struct json_stream json;

	TRY(report_start_json(table->report, &json));
	json_stream_array(&json, "rows");
	for (int throughout = false; throughout <= true; throughout++)
		ARRAY_EACH(row, &table->rows) {
			json_auto_t *item = NULL;

			if (row->is_throughout != throughout)
				continue;
			TRY_ALLOC(item = json_object());
			TRY(add_json_row(table, row, item));
			json_stream_value(&json, NULL, TAKE(item));
		}
	json_stream_close(&json);
	return report_finish_json(&json);
}

struct error *report_waits(const struct report *report)
{
	SCOPED(waits_table) table = { .report = report, .line = report_line(report) };

	TRY(choose_rows(&table));
	return report->options->is_json ? write_json(&table) : write_text(&table);
}
