/* `report --by time`: a row for each slice of time, and what is unusual in any of them. */
#include <math.h>

#include "base/clock.h"
#include "profile/short_name.h"
#include "report/format.h"

enum {
	SHOWN_FUNCTIONS = 3,
	WIDEST_FUNCTION = 40,
	NARROWEST_FUNCTION = 12,
	BAR_COLUMNS = 20,
	MOST_PEAKS = 3,
	/* A peak is a slice in which a function has far more than in the others. */
	FEWEST_SLICES = 5,
	FEWEST_PEAK_SAMPLES = 10,
	PEAK_FACTOR = 3,
	PEAK_DEVIATIONS = 5,
};

struct time_row {
	int64_t start_ns;
	struct weight weight;
	struct flat_row heaviest[SHOWN_FUNCTIONS];
	size_t heaviest_count;
	uint32_t peak; /* the label that is most unusual here, or LABEL_NONE */
	double peak_excess;
};

/* A function's total over the slices. */
struct function_history {
	double sum;
	double squares;
	struct weight most;
	size_t row; /* that has the most */
};

struct time_table {
	const struct report *report;
	ARRAY(struct time_row) rows;
	ARRAY(struct function_history) histories; /* by label */
	uint64_t most;				  /* the amount of the heaviest row */
	uint64_t base_unix_ns;			  /* of time 0; 0 if unknown */
	int64_t origin_ns;			  /* the start of the earliest recording */
};

static void time_table_release(struct time_table *table)
{
	free(table->rows.items);
	free(table->histories.items);
}

static struct error *add_row(struct time_table *table, int64_t start_ns, const struct flat *flat)
{
	struct time_row row = { start_ns, flat->whole, .peak = LABEL_NONE };

	TRY(ARRAY_RESIZE(&table->histories, labels_count(table->report->labels)));
	ARRAY_EACH(function, flat) {
		struct function_history *history = &table->histories.items[function->label];
		double amount = (double)function->total.amount;

		if (row.heaviest_count < SHOWN_FUNCTIONS &&
		    (function->self.samples || table->report->options->profile.order == SORT_TOTAL))
			row.heaviest[row.heaviest_count++] = *function;
		history->sum += amount;
		history->squares += amount * amount;
		if (function->total.amount > history->most.amount) {
			history->most = function->total;
			history->row = table->rows.count;
		}
	}
	table->most = MAX(table->most, row.weight.amount);
	return ARRAY_PUSH(&table->rows, row);
}

static struct error *sum_slices(struct time_table *table)
{
	const struct report *report = table->report;
	const struct slices *slices = report->slices;
	SCOPED(profile) profile = profile_empty(report->analysis->catalog, 0);
	SCOPED(flat) flat = { 0 };
	size_t next_entry = 0;

	if (!slices->has_samples)
		return NULL;
	for (uint64_t slice = slices_number_at(slices, slices->first_ns);
	     slice <= slices_number_at(slices, slices->last_ns); slice++) {
		TRY(slices_fill(slices, slice, &next_entry, report->analysis, &profile));
		flat.count = 0;
		flat.whole = (struct weight){ 0 };
		if (profile.entries.count)
			TRY(flat_of_profile(&flat, &profile, &report->analysis->selection,
					    report->labels));
		flat_sort(&flat, report->labels, report->options->profile.order);
		TRY(add_row(table, slices_start_ns(slices, slice), &flat));
	}
	return NULL;
}

static double mean_elsewhere(const struct time_table *table, const struct function_history *history)
{
	return fmax(history->sum - (double)history->most.amount, 0) /
	       (double)(table->rows.count - 1);
}

/* A wait has few samples, and needs none to be believed: it is measured. */
static bool is_measured(const struct time_table *table)
{
	const struct analysis *analysis = table->report->analysis;

	for (uint32_t event = 0; event < analysis->catalog->events.count; event++)
		if (selection_has(&analysis->selection, event) &&
		    catalog_event_is_wait(analysis->catalog, event))
			return analysis->selection.weighing == WEIGH_EVENTS;
	return false;
}

static void find_peaks(struct time_table *table)
{
	uint64_t measured_ns = is_measured(table) ? FEWEST_PEAK_SAMPLES * NS_PER_MS : UINT64_MAX;

	if (table->rows.count < FEWEST_SLICES)
		return;
	for (uint32_t label = 0; label < table->histories.count; label++) {
		const struct function_history *history = &table->histories.items[label];
		struct time_row *row = &table->rows.items[history->row];
		double most = (double)history->most.amount;
		double mean = mean_elsewhere(table, history);
		double variance =
			(history->squares - most * most) / (double)(table->rows.count - 1) -
			mean * mean;

		if ((history->most.samples < FEWEST_PEAK_SAMPLES &&
		     history->most.amount < measured_ns) ||
		    most < PEAK_FACTOR * mean ||
		    most - mean < PEAK_DEVIATIONS * sqrt(fmax(variance, 0)))
			continue;

		/*
		 * Of a chain of calls that peak together, one of the program's own says the most.
		 */
		double excess =
			(most - mean) * (labels_is_system(table->report->labels, label) ? 0.5 : 1);

		if (excess > row->peak_excess) {
			row->peak = label;
			row->peak_excess = excess;
		}
	}
}

/* The longest gap in the samples of the thread that has the most, if it is out of the ordinary. */
static const struct sample_gap *find_gap(const struct time_table *table)
{
	const struct analysis *analysis = table->report->analysis;
	const struct sample_gap *busiest = NULL;

	if (analysis->summary.filter.cpus.count || analysis->summary.status.gaps)
		return NULL;
	ARRAY_EACH(gap, &table->report->slices->gaps)
		if (selection_has(&analysis->selection, gap->key.event) &&
		    (!busiest || gap->samples > busiest->samples))
			busiest = gap;
	/* Of n samples that fall at random, the longest gap is about ln n times the mean one. */
	if (!busiest || !busiest->length_ns ||
	    (double)busiest->length_ns * (double)busiest->samples <
		    (1.5 * log((double)busiest->samples) + 3) *
			    (double)(busiest->last_ns - busiest->first_ns))
		return NULL;
	return busiest;
}

/* As --from takes it. */
static struct phrase offset_text(const struct time_table *table, int64_t time_ns, bool is_exact)
{
	uint64_t length_ns = table->report->slices->length_ns;
	int decimals = is_exact || length_ns % (10 * NS_PER_MS) ? 3
		       : length_ns % (100 * NS_PER_MS)		? 2
		       : length_ns % NS_PER_S			? 1
								: 0;
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.*fs", table->origin_ns ? 3 : decimals,
		 (double)(time_ns - table->origin_ns) / NS_PER_S);
	return phrase;
}

static void write_peak(const struct time_table *table, const struct time_row *row)
{
	const struct function_history *history = &table->histories.items[row->peak];
	enum log_unit unit = table->report->analysis->selection.unit;
	struct text_line line = report_line(table->report);

	line_print(&line, "Peak at %s: %s (%s in a usual slice) in ",
		   offset_text(table, row->start_ns, false).text,
		   cell_amount(history->most.amount, unit).text,
		   cell_amount((uint64_t)mean_elsewhere(table, history), unit).text);
	line_name(&line, labels_get(table->report->labels, row->peak)->name, 0);
	line_end(&line);
}

static void write_heap_peak(const struct time_table *table)
{
	const struct time_row *row = table->rows.items;
	struct text_line line = report_line(table->report);

	while (row->weight.amount != table->most)
		row++;
	line_print(
		&line, "Most is live at the end of slice %s: see it with --until %s",
		offset_text(table, row->start_ns, false).text,
		offset_text(table, row->start_ns + (int64_t)table->report->slices->length_ns, false)
			.text);
	line_end(&line);
}

static void write_findings(const struct time_table *table)
{
	const struct sample_gap *gap = find_gap(table);
	struct text_line line = report_line(table->report);
	const struct time_row *peaks[MOST_PEAKS + 1];
	const struct analysis *analysis = table->report->analysis;
	bool shows_live_heap =
		table->most &&
		catalog_event_is_heap(analysis->catalog, analysis->selection.event, HEAP_LIVE);
	size_t count = 0;

	ARRAY_EACH(row, &table->rows) {
		size_t place = count;

		if (row->peak == LABEL_NONE)
			continue;
		for (; place && peaks[place - 1]->peak_excess < row->peak_excess; place--)
			peaks[place] = peaks[place - 1];
		peaks[place] = row;
		count += count < MOST_PEAKS;
	}
	if (shows_live_heap)
		write_heap_peak(table);
	for (size_t i = 0; i < count; i++)
		write_peak(table, peaks[i]);
	if (gap) {
		line_print(&line, "Gap at %s: %s without a sample of the busiest thread, ",
			   offset_text(table, gap->start_ns, true).text,
			   text_duration(gap->length_ns).text);
		line_name(&line,
			  catalog_thread(table->report->analysis->catalog, gap->key.thread)->name,
			  0);
		line_end(&line);
	}
	if (count || gap || shows_live_heap)
		line_end(&line);
}

static struct weight shown_weight(const struct time_table *table, const struct flat_row *function)
{
	return table->report->options->profile.order == SORT_TOTAL ? function->total
								   : function->self;
}

/* Returns whether there was room for it. */
static bool write_function(const struct time_table *table, struct text_line *line,
			   const char *before, uint32_t label, double share)
{
	const char *name = labels_get(table->report->labels, label)->name;
	size_t room = MIN(line_room(line, strlen(before) + strlen(" 100%")), WIDEST_FUNCTION);

	if (room < NARROWEST_FUNCTION && room < text_columns(name))
		return false;
	line_print(line, "%s", before);
	line->used += short_name_write(line->out, name, room);
	line_print(line, " %.0f%%", share);
	return true;
}

static void write_functions(const struct time_table *table, struct text_line *line,
			    const struct time_row *row)
{
	const char *before = "  ";

	if (row->peak != LABEL_NONE) {
		write_function(table, line, "  *", row->peak,
			       percent_of(table->histories.items[row->peak].most.amount,
					  row->weight.amount));
		before = ", ";
	}
	for (const struct flat_row *each = row->heaviest;
	     each < row->heaviest + row->heaviest_count; each++) {
		if (each->label == row->peak)
			continue;
		if (!write_function(
			    table, line, before, each->label,
			    percent_of(shown_weight(table, each).amount, row->weight.amount)))
			return;
		before = ", ";
	}
}

static struct clock_text clock_of(const struct time_table *table, int64_t time_ns)
{
	const struct slices *slices = table->report->slices;
	bool has_days = slices->last_ns - slices->first_ns >= (int64_t)(24 * 3600 * NS_PER_S);
	struct clock_text clock = clock_time_text(table->base_unix_ns + time_ns, has_days);

	if (slices->length_ns >= NS_PER_S)
		clock.text[strlen(clock.text) - strlen(".000")] = '\0';
	return clock;
}

static void write_text(const struct time_table *table)
{
	const struct report *report = table->report;
	const struct selection *selection = &report->analysis->selection;
	int amount_width = cell_amount_width(table->most, selection->unit);
	struct text_line line = report_line(report);
	int bar_width = (int)MIN(BAR_COLUMNS, line.columns / 8);
	int start_width = strlen("Start"), clock_width = 0;

	ARRAY_EACH(row, &table->rows)
		start_width = MAX(start_width,
				  (int)strlen(offset_text(table, row->start_ns, false).text));
	if (table->base_unix_ns)
		clock_width = (int)strlen(clock_of(table, 0).text) + 2;
	report_write_overview(report);
	write_findings(table);
	line_print(&line, "%*s  %-*s%*s  %*s  Functions, in slices of %s", start_width, "Start",
		   clock_width, clock_width ? "Clock" : "", amount_width,
		   cell_amount_title(selection), bar_width, "",
		   text_duration(report->slices->length_ns).text);
	line_end(&line);
	ARRAY_EACH(row, &table->rows) {
		int filled = (int)ceil(
			percent_of(row->weight.amount, table->most) * bar_width / 100 - 1e-9);

		line_print(&line, "%*s  %-*s%*s", start_width,
			   offset_text(table, row->start_ns, false).text, clock_width,
			   clock_width ? clock_of(table, row->start_ns).text : "", amount_width,
			   cell_amount(row->weight.amount, selection->unit).text);
		if (row->weight.samples)
			line_print(&line, "  %-*.*s", bar_width, filled, "####################");
		write_functions(table, &line, row);
		line_end(&line);
	}
}

/* Shares are of the slice. */
static struct error *add_functions(const struct time_table *table, const struct time_row *row,
				   json_t *item)
{
	struct report slice = *table->report;
	json_t *functions, *function;

	slice.whole = row->weight;
	TRY(json_set(item, "functions", functions = json_array()));
	for (const struct flat_row *each = row->heaviest;
	     each < row->heaviest + row->heaviest_count; each++) {
		TRY(report_row_json(&slice, each->label, each->self, each->total, &function));
		TRY(json_append(functions, function));
	}
	if (row->peak == LABEL_NONE)
		return NULL;

	const struct function_history *history = &table->histories.items[row->peak];

	TRY(json_set(item, "peak", function = json_object()));
	TRY(json_set(function, "name", json_text(labels_get(slice.labels, row->peak)->name)));
	TRY(json_set(function, "weight", cell_count_json(history->most.amount)));
	return json_set(function, "usual_weight",
			cell_count_json((uint64_t)mean_elsewhere(table, history)));
}

static struct error *write_json(const struct time_table *table)
{
	const struct report *report = table->report;
	const struct sample_gap *gap = find_gap(table);
	struct json_stream json;

	TRY(report_start_json(report, &json));
	json_stream_unsigned(&json, "slice_ns", report->slices->length_ns);
	if (gap)
		json_stream_value(
			&json, "gap",
			json_pack("{sIsIsi}", "start_ns",
				  (json_int_t)(gap->start_ns - table->origin_ns), "length_ns",
				  (json_int_t)gap->length_ns, "tid",
				  (int)catalog_thread(report->analysis->catalog, gap->key.thread)
					  ->tid));
	json_stream_array(&json, "rows");
	ARRAY_EACH(row, &table->rows) {
		json_auto_t *item = NULL;

		TRY_ALLOC(item = json_object());
		TRY(json_set(item, "name",
			     json_string(offset_text(table, row->start_ns, false).text)));
		TRY(json_set(item, "start_ns", json_integer(row->start_ns - table->origin_ns)));
		if (table->base_unix_ns)
			TRY(json_set(item, "start_unix_ns",
				     cell_count_json(table->base_unix_ns + row->start_ns)));
		TRY(json_set(item, "samples", cell_count_json(row->weight.samples)));
		TRY(json_set(item, "weight", cell_count_json(row->weight.amount)));
		TRY(json_set(item, "self", json_real(report_share(report, row->weight))));
		TRY(json_set(item, "total", json_real(report_share(report, row->weight))));
		TRY(add_functions(table, row, item));
		json_stream_value(&json, NULL, TAKE(item));
	}
	json_stream_close(&json);
	return report_finish_json(&json);
}

struct error *report_time(const struct report *report)
{
	const struct catalog *catalog = report->analysis->catalog;
	SCOPED(time_table) table = { .report = report };
	uint64_t first_ns, last_ns;

	catalog_span(catalog, &first_ns, &last_ns);
	if (catalog->recordings.count)
		table.base_unix_ns = catalog_recording(catalog, 0)->header.start_unix_ns;
	if (table.base_unix_ns)
		table.origin_ns =
			-(int64_t)MIN(table.base_unix_ns - first_ns, (uint64_t)INT64_MAX / 4);
	TRY(sum_slices(&table));
	find_peaks(&table);
	if (report->options->is_json)
		return write_json(&table);
	write_text(&table);
	return NULL;
}
