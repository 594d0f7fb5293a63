#include "count/stat_output.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "perf/ratio.h"

enum {
	VALUE_COLUMNS = 18,
	THREAD_NAME_COLUMNS = 16,
	MOST_RATIOS = 2, /* that one event is the numerator of */
};

static const char *const state_keys[] = {
	[COUNT_UNSUPPORTED] = "not supported", [COUNT_FORBIDDEN] = "not permitted",
	[COUNT_NOT_COUNTED] = "not counted",   [COUNT_IDLE] = "idle",
	[COUNT_COUNTED] = "counted",
};

/* One event of one row. */
struct stat_line {
	const struct count_row *row;
	const struct event *event;
	const struct count *count;
	bool is_user_only;
	bool has_value;
	size_t ratio_count;
	const struct ratio *ratios[MOST_RATIOS];
	double ratio_values[MOST_RATIOS];
};

/* Two events of the list that make a ratio, if they ran together. */
struct ratio_pair {
	const struct ratio *ratio;
	size_t numerator;
	size_t denominator;
};

struct stat_printer {
	const struct stat_output *output;
	const struct event_list *events;
	enum count_split split;
	FILE *stream;
	size_t name_columns;
	ARRAY(struct ratio_pair) ratio_pairs;
	const struct count_row *first_row; /* of those that are shown */
	json_t *json_lines;
};

static void stat_printer_release(struct stat_printer *printer)
{
	free(printer->ratio_pairs.items);
}

static struct error *find_ratio_pairs(struct stat_printer *printer)
{
	const struct event_list *events = printer->events;

	for (const struct ratio *ratio = ratios; ratio->key; ratio++)
		for (size_t i = 0; i < events->count; i++) {
			if (!ratio_has_numerator(ratio, events->items[i].name))
				continue;
			for (size_t j = 0; j < events->count; j++)
				if (ratio_applies(ratio, events->items[i].name,
						  events->items[j].name))
					TRY(ARRAY_PUSH(&printer->ratio_pairs,
						       (struct ratio_pair){ ratio, i, j }));
		}
	return NULL;
}

static bool is_user_only(const struct stat_printer *printer, size_t index)
{
	/* cpu-clock and task-clock count time in the kernel even with exclude_kernel. */
	return counters_lack_kernel(printer->output->counters, index) &&
	       !printer->events->items[index].counts_time;
}

static struct stat_line make_line(const struct stat_printer *printer, const struct count_row *row,
				  size_t index)
{
	const struct counters *counters = printer->output->counters;
	const struct count *count = &row->counts[index];
	struct stat_line line = { row, &printer->events->items[index], count };

	line.is_user_only = is_user_only(printer, index);
	line.has_value = count->state >= COUNT_IDLE;
	ARRAY_EACH(pair, &printer->ratio_pairs) {
		size_t found = line.ratio_count;

		if (pair->numerator == index && found < MOST_RATIOS &&
		    (!found || line.ratios[found - 1] != pair->ratio) &&
		    counters_ran_together(counters, row, index, pair->denominator) &&
		    line.is_user_only == is_user_only(printer, pair->denominator) &&
		    ratio_compute(pair->ratio, (double)count->value,
				  (double)row->counts[pair->denominator].value,
				  &line.ratio_values[found]))
			line.ratios[line.ratio_count++] = pair->ratio;
	}
	return line;
}

static const char *unit_of(const struct event *event)
{
	return event->counts_time ? "ns" : event->unit;
}

static double seconds(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_S;
}

static double scaled(const struct stat_line *line)
{
	return (double)line->count->value * line->event->scale;
}

static void print_table_value(const struct stat_line *line, FILE *stream)
{
	char text[64];

	if (!line->has_value)
		snprintf(text, sizeof(text), "<%s>", state_keys[line->count->state]);
	else if (line->event->counts_time)
		snprintf(text, sizeof(text), "%.2f ms", (double)line->count->value / NS_PER_MS);
	else if (line->event->scale)
		snprintf(text, sizeof(text), "%.2f %s", scaled(line), line->event->unit);
	else
		snprintf(text, sizeof(text), "%s", text_count(line->count->value).text);
	fprintf(stream, "%*s  ", VALUE_COLUMNS, text);
}

static void print_table_heading(const struct stat_printer *printer)
{
	const struct stat_output *output = printer->output;
	FILE *stream = printer->stream;

	if (output->options->interval_ns)
		fprintf(stream, "%10s", "TIME");
	if (printer->split == COUNT_PER_CPU)
		fprintf(stream, "%5s", "CPU");
	if (printer->split == COUNT_PER_THREAD)
		fprintf(stream, "%9s  %-*s", "TID", THREAD_NAME_COLUMNS, "THREAD");
	fprintf(stream, "%*s  %-*s  COVERAGE\n", VALUE_COLUMNS, "COUNT", (int)printer->name_columns,
		"EVENT");
}

static struct error *print_table_line(struct stat_printer *printer, const struct stat_line *line)
{
	const struct stat_output *output = printer->output;
	FILE *stream = printer->stream;

	/* What this machine refuses is the same in every row, so once is enough. */
	if (line->count->state < COUNT_NOT_COUNTED && line->row != printer->first_row)
		return NULL;
	if (output->options->interval_ns)
		fprintf(stream, "%10.3f", seconds(output->time_ns));
	if (printer->split == COUNT_PER_CPU)
		fprintf(stream, "%5u", line->row->cpu);
	if (printer->split == COUNT_PER_THREAD) {
		fprintf(stream, "%9u  ", line->row->thread.tid);
		text_write_fitted(stream, line->row->thread.name, THREAD_NAME_COLUMNS);
	}
	print_table_value(line, stream);

	size_t used = text_write(stream, line->event->name, "");

	if (line->is_user_only)
		used += fprintf(stream, ":u");
	if (line->count->state == COUNT_COUNTED ||
	    (line->count->state == COUNT_IDLE && line->count->coverage < 100))
		fprintf(stream, "%*s  %7.1f%%", (int)(printer->name_columns - used), "",
			line->count->coverage);
	if (line->count->state == COUNT_COUNTED && line->event->counts_time && output->length_ns)
		fprintf(stream, "  %.2f CPUs",
			(double)line->count->value / (double)output->length_ns);
	for (size_t i = 0; i < line->ratio_count; i++)
		fprintf(stream, "%s %s %s", i ? "," : " ",
			ratio_text(line->ratios[i], line->ratio_values[i]).text,
			line->ratios[i]->words);
	fputc('\n', stream);
	return NULL;
}

/* A spreadsheet would run a cell that begins like a formula, so that first byte is escaped. */
static void print_csv_text(const char *text, FILE *stream)
{
	bool is_quoted = strchr(text, ',');

	fputs(is_quoted ? ",\"" : ",", stream);
	if (*text && strchr("=+-@", *text))
		fprintf(stream, "\\x%02x", *text++);
	text_write(stream, text, "\"");
	fputs(is_quoted ? "\"" : "", stream);
}

void stat_output_csv_heading(const struct stat_output *output, const char *other_columns)
{
	static const char *const places[] = {
		[COUNT_TOTAL] = "", [COUNT_PER_THREAD] = "pid,tid,thread,", [COUNT_PER_CPU] = "cpu,"
	};

	fprintf(output->stream, "time,%s%s\n", places[output->options->counting.split],
		other_columns);
}

void stat_output_csv_place(const struct stat_output *output, const struct count_row *row)
{
	enum count_split split = output->options->counting.split;
	FILE *stream = output->stream;

	fprintf(stream, "%.6f", seconds(output->time_ns));
	if (split == COUNT_PER_CPU)
		fprintf(stream, ",%u", row->cpu);
	if (split == COUNT_PER_THREAD) {
		fprintf(stream, ",%u,%u", row->thread.pid, row->thread.tid);
		print_csv_text(row->thread.name, stream);
	}
}

static struct error *print_csv_line(struct stat_printer *printer, const struct stat_line *line)
{
	FILE *stream = printer->stream;

	stat_output_csv_place(printer->output, line->row);
	print_csv_text(line->event->name, stream);
	fputc(',', stream);
	if (line->has_value && line->event->scale)
		fprintf(stream, "%.9g", scaled(line));
	else if (line->has_value)
		fprintf(stream, "%" PRIu64, line->count->value);
	print_csv_text(unit_of(line->event), stream);
	fprintf(stream, ",%.2f,%s,%d,", line->count->coverage, state_keys[line->count->state],
		line->is_user_only);
	if (line->ratio_count)
		fprintf(stream, "%s,%.4f\n", line->ratios[0]->key, line->ratio_values[0]);
	else
		fputs(",\n", stream);
	return NULL;
}

static struct error *add_json_line(struct stat_printer *printer, const struct stat_line *line)
{
	json_t *object = json_object();

	TRY(json_append(printer->json_lines, object));
	TRY(json_set(object, "event", json_text(line->event->name)));
	TRY(json_set(object, "value",
		     !line->has_value	  ? json_null()
		     : line->event->scale ? json_real(scaled(line))
					  : json_integer((json_int_t)line->count->value)));
	TRY(json_set(object, "coverage", json_real(line->count->coverage)));
	TRY(json_set(object, "status", json_string(state_keys[line->count->state])));
	if (*unit_of(line->event))
		TRY(json_set(object, "unit", json_text(unit_of(line->event))));
	if (line->is_user_only)
		TRY(json_set(object, "user_only", json_true()));
	if (printer->split == COUNT_PER_CPU)
		TRY(json_set(object, "cpu", json_integer(line->row->cpu)));
	if (printer->split == COUNT_PER_THREAD) {
		TRY(json_set(object, "thread", json_text(line->row->thread.name)));
		TRY(json_set(object, "tid", json_integer(line->row->thread.tid)));
		TRY(json_set(object, "pid", json_integer(line->row->thread.pid)));
	}
	for (size_t i = 0; i < line->ratio_count; i++)
		TRY(json_set(object, line->ratios[i]->key, json_real(line->ratio_values[i])));
	return NULL;
}

static bool is_idle(const struct stat_printer *printer, const struct count_row *row)
{
	bool has_idle = false;

	for (size_t i = 0; i < printer->events->count; i++) {
		if (row->counts[i].state == COUNT_COUNTED ||
		    row->counts[i].state == COUNT_NOT_COUNTED)
			return false;
		has_idle |= row->counts[i].state == COUNT_IDLE;
	}
	return has_idle;
}

typedef struct error *line_printer(struct stat_printer *printer, const struct stat_line *line);

static struct error *print_lines(struct stat_printer *printer, line_printer *print)
{
	enum target_kind kind = target_kind(printer->output->options->counting.target);
	bool hides_idle = printer->split == COUNT_PER_THREAD &&
			  (kind == TARGET_CPUS || kind == TARGET_CGROUP);

	ARRAY_EACH(row, printer->output->rows) {
		if (hides_idle && is_idle(printer, row))
			continue;
		printer->first_row = printer->first_row ?: row;
		for (size_t i = 0; i < printer->events->count; i++) {
			struct stat_line line = make_line(printer, row, i);

			TRY(print(printer, &line));
		}
	}
	return NULL;
}

static struct error *print_table(struct stat_printer *printer)
{
	const struct stat_output *output = printer->output;

	printer->name_columns = strlen("EVENT");
	ARRAY_EACH(event, printer->events)
		printer->name_columns =
			MAX(printer->name_columns, text_columns(event->name) + strlen(":u"));
	if (output->is_first)
		print_table_heading(printer);
	TRY(print_lines(printer, print_table_line));
	if (!output->options->interval_ns) {
		fprintf(printer->stream, "\n%.6f s elapsed: ", seconds(output->time_ns));
		text_write(printer->stream, target_description(output->options->counting.target),
			   "");
		fputc('\n', printer->stream);
	}
	return NULL;
}

static struct error *print_csv(struct stat_printer *printer)
{
	if (printer->output->is_first)
		stat_output_csv_heading(
			printer->output,
			"event,value,unit,coverage,status,user_only,ratio,ratio_value");
	return print_lines(printer, print_csv_line);
}

static struct error *print_json(struct stat_printer *printer)
{
	json_auto_t *list = json_array();

	printer->json_lines = list;
	TRY(print_lines(printer, add_json_line));
	return json_write_line(json_pack("{sfsfsO}", "time", seconds(printer->output->time_ns),
					 "seconds", seconds(printer->output->length_ns), "counters",
					 list),
			       printer->stream);
}

struct error *stat_output_print(const struct stat_output *output)
{
	static struct error *(*const formats[])(struct stat_printer * printer) = {
		[STAT_TABLE] = print_table, [STAT_CSV] = print_csv, [STAT_JSON] = print_json
	};
	const struct count_options *counting = &output->options->counting;
	SCOPED(stat_printer)
	printer = { output, counting->events, counting->split, output->stream };

	TRY(find_ratio_pairs(&printer));
	return formats[output->options->format](&printer);
}
