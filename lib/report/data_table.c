/* `--by data` and `--by level`: what the sampled accesses touched, and where it was found. */
#include "elf/variables.h"
#include "perf/data_source.h"
#include "report/format.h"
#include "symbol/demangle.h"
#include "symbol/object_files.h"

#define NO_ADDRESS "[no address]"
#define NO_LEVEL "[unknown]"

struct data_row {
	struct data_row_key {
		WITHOUT_PADDING(const char *name; const char *path;) /* of a variable; else "" */
	} key;
	struct weight weight;
	uint64_t latency;
	uint64_t timed_samples;
	uint64_t modified_samples;
};

struct stripped_object {
	uint32_t key;
	struct elf_variables *variables;
};

struct data_table {
	const struct report *report;
	bool is_by_level;
	TABLE(struct data_row) rows;
	TABLE(struct stripped_object) objects;
	struct names names;
	uint64_t latency;
	bool has_modified;
	bool has_level;
};

static void data_table_release(struct data_table *table)
{
	ARRAY_EACH(object, &table->objects)
		elf_variables_destroy(object->variables);
	TABLE_RELEASE(&table->objects);
	TABLE_RELEASE(&table->rows);
	names_release(&table->names);
}

/* The recorder had only a stripped file, but a sysroot or a debug file may have the name. */
static struct error *find_variable(struct data_table *table, struct log_frame frame,
				   const char **out)
{
	struct stripped_object *object;
	bool is_new;

	TRY(TABLE_INTERN(&table->objects, frame.object, &object, &is_new));
	if (is_new) {
		struct symbolizer *symbolizer = table->report->analysis->catalog->symbolizer;
		struct object_files *files = symbolizer_object_files(symbolizer, frame.object);
		struct elf_file *file;

		TRY(symbolizer_object_file(symbolizer, frame.object, &file));
		if (file)
			TRY(elf_variables_load(file, object_files_separate_debug(files).elf,
					       &object->variables));
	}
	if (object->variables)
		*out = elf_variables_find(object->variables, frame.offset) ?: "";
	return NULL;
}

static struct error *name_data(struct data_table *table, const struct log_attribute *data,
			       struct data_row_key *key)
{
	const char *variable = data->variable;
	struct demangled demangled;

	if (data->flags & LOG_DATA_IN_OBJECT)
		TRY(find_variable(table,
				  *catalog_frame(table->report->analysis->catalog, data->from),
				  &variable));
	if (!*variable)
		return names_keep(&table->names, data->mapping, &key->name);
	key->path = data->mapping;
	return names_keep(&table->names, demangle(variable, &demangled) ? demangled.text : variable,
			  &key->name);
}

static struct error *add_sum(struct data_table *table, const struct attribute_sum *sum)
{
	const struct log_attribute *data =
		sum->key.attribute == ATTRIBUTE_NONE
			? NULL
			: catalog_attribute(table->report->analysis->catalog, sum->key.attribute);
	struct phrase level = data_source_level(data ? data->data_source : 0);
	struct data_row_key key = { NO_ADDRESS, "" };
	struct data_row *row;

	table->has_level |= *level.text != 0;
	if (table->is_by_level)
		TRY(names_keep(&table->names, *level.text ? level.text : NO_LEVEL, &key.name));
	else if (data)
		TRY(name_data(table, data, &key));
	TRY(TABLE_INTERN(&table->rows, key, &row, NULL));
	weight_add(&row->weight, sum->weight);
	row->latency += sum->latency;
	row->timed_samples += sum->timed_samples;
	table->latency += sum->latency;
	if (data && data_source_was_modified(data->data_source)) {
		row->modified_samples += sum->weight.samples;
		table->has_modified = true;
	}
	return NULL;
}

static int compare_rows(const void *first, const void *second)
{
	const struct data_row *a = first, *b = second;

	return COMPARE(b->weight.amount, a->weight.amount) ?: strcmp(a->key.name, b->key.name) ?: strcmp(a->key.path, b->key.path);
}

static double mean_latency(const struct data_row *row)
{
	return (double)row->latency / (double)row->timed_samples;
}

static struct error *write_json(const struct data_table *table)
{
	struct json_stream json;

	TRY(report_start_json(table->report, &json));
	json_stream_array(&json, "rows");
	ARRAY_EACH(row, &table->rows) {
		json_stream_object(&json, NULL);
		json_stream_value(&json, "name", json_text(row->key.name));
		json_stream_value(&json, "object", json_text(basename(row->key.path)));
		if (*row->key.path)
			json_stream_value(&json, "path", json_text(row->key.path));
		json_stream_unsigned(&json, "samples", row->weight.samples);
		json_stream_value(&json, "self",
				  json_real(report_share(table->report, row->weight)));
		json_stream_value(&json, "total",
				  json_real(report_share(table->report, row->weight)));
		json_stream_unsigned(&json, "weight", row->weight.amount);
		if (row->timed_samples) {
			json_stream_value(&json, "latency", json_real(mean_latency(row)));
			json_stream_value(&json, "latency_share",
					  json_real(percent_of(row->latency, table->latency)));
		}
		if (table->has_level)
			json_stream_unsigned(&json, "hitm", row->modified_samples);
		json_stream_close(&json);
	}
	json_stream_close(&json);
	return report_finish_json(&json);
}

static void write_text(const struct data_table *table)
{
	const struct report *report = table->report;
	int width = (int)MAX(strlen("Samples"), strlen(text_count(report->whole.samples).text));
	struct text_line line = report_line(report);

	report_write_overview(report);
	line_print(&line, "%7s  %*s  ", "Share", width, "Samples");
	if (table->latency)
		line_print(&line, "%7s  %13s  ", "Waiting", "Latency");
	if (table->has_modified)
		line_print(&line, "%*s  ", width, "HITM");
	line_print(&line, "%s", table->is_by_level ? "Level" : "Data");
	line_end(&line);
	ARRAY_EACH(row, &table->rows) {
		line_print(&line, "%6.2f%%  %*s  ", report_share(report, row->weight), width,
			   text_count(row->weight.samples).text);
		if (row->timed_samples)
			line_print(&line, "%6.2f%%  %6.0f cycles  ",
				   percent_of(row->latency, table->latency), mean_latency(row));
		else if (table->latency)
			line_print(&line, "%7s  %13s  ", "-", "-");
		if (table->has_modified)
			line_print(&line, "%*s  ", width, text_count(row->modified_samples).text);
		line_name(&line, row->key.name, 0);
		line_remark(&line, *row->key.path ? basename(row->key.path) : NULL, 0);
		line_end(&line);
	}
}

struct error *report_data(const struct report *report)
{
	SCOPED(data_table) table = { report, report->options->format == REPORT_LEVELS };
	const char *event = report->analysis->selection.name;

	if (!report->attributes->has_any && report->whole.samples)
		return error_hint(error_create("the samples of %s have no data addresses", event),
				  "record with --data, which samples loads, or with --data -e "
				  "page-faults on any machine; other events need :P");
	ARRAY_EACH(sum, report->attributes)
		TRY(add_sum(&table, sum));
	if (table.is_by_level && !table.has_level && report->whole.samples)
		return error_hint(
			error_create("the samples of %s have addresses, but no cache levels",
				     event),
			"use --by data; levels need --data without -e, on Intel or AMD hardware");
	ARRAY_SORT(&table.rows, compare_rows);
	while (table.rows.count &&
	       table.rows.items[table.rows.count - 1].weight.amount < report->least)
		table.rows.count--;
	if (report->options->is_json)
		return write_json(&table);
	write_text(&table);
	return NULL;
}
