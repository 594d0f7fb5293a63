/* `--by branch`: for people a row is a pair of source lines, and in JSON a pair of addresses. */
#include <inttypes.h>

#include "profile/branch_counts.h"
#include "report/format.h"

enum {
	MOST_MISPREDICTED_ROWS = 5
};

/* Its strings are interned. */
struct branch_end {
	struct log_frame key;
	const char *name; /* FILE:LINE, or else FUNCTION+OFFSET */
	struct symbol_level level;
	uint64_t address;
	bool is_unresolved;
};

struct line_pair {
	struct line_pair_key {
		WITHOUT_PADDING(const char *from; const char *to; const char *from_file;
				const char *to_file; const char *function; const char *object;)
	} key;
	const char *target; /* the function there, if it is another one */
	uint64_t taken;
	uint64_t mispredicted;
	size_t order;
};

struct branch_table {
	const struct report *report;
	struct symbolizer *symbolizer;
	struct branch_edges edges;
	TABLE(struct branch_end) ends;
	TABLE(struct line_pair) pairs;
	struct names names;
	struct text_line line;
	int count_width;
	size_t object_width;
};

static void branch_table_release(struct branch_table *table)
{
	branch_edges_release(&table->edges);
	TABLE_RELEASE(&table->ends);
	TABLE_RELEASE(&table->pairs);
	names_release(&table->names);
}

static struct error *name_end(struct branch_table *table, struct branch_end *end)
{
	AUTO_FREE char *name = NULL;
	struct symbol_place place;

	TRY(symbolizer_resolve(table->symbolizer, end->key, SYMBOL_LINES, &place));
	end->level = place.levels[0];
	end->address = place.address;
	end->is_unresolved = place.is_unresolved;
	if (end->level.file && end->level.line)
		name = text_format("%s:%" PRIu32, basename(end->level.file), end->level.line);
	else if (place.is_unresolved)
		name = text_format("%s+0x%" PRIx64,
				   symbolizer_object_name(table->symbolizer, end->key.object),
				   end->key.offset);
	else
		name = text_format("%s+0x%" PRIx64, place.levels[place.level_count - 1].name,
				   end->key.offset - place.function_offset);
	TRY_ALLOC(name);
	return names_keep(&table->names, name, &end->name);
}

static struct error *find_end(struct branch_table *table, struct log_frame frame,
			      struct branch_end *out)
{
	struct branch_end *end;
	bool is_new;

	TRY(TABLE_INTERN(&table->ends, frame, &end, &is_new));
	if (is_new)
		TRY(name_end(table, end));
	*out = *end;
	return NULL;
}

static bool is_shown(const struct branch_table *table, uint64_t taken)
{
	return percent_of(taken, table->edges.taken) >= table->report->options->threshold;
}

static void write_end_json(const struct branch_table *table, const struct branch_end *end,
			   const char *key, struct json_stream *json)
{
	json_stream_object(json, key);
	json_stream_value(json, "object",
			  json_text(symbolizer_object_name(table->symbolizer, end->key.object)));
	if (!end->is_unresolved)
		json_stream_value(json, "function", json_text(end->level.name));
	if (end->level.file && end->level.line) {
		json_stream_value(json, "file", json_text(end->level.file));
		json_stream_unsigned(json, "line", end->level.line);
	}
	json_stream_close(json);
}

static struct error *write_json(struct branch_table *table)
{
	struct json_stream json;

	TRY(report_start_json(table->report, &json));
	json_stream_unsigned(&json, "branches", table->edges.taken);
	json_stream_unsigned(&json, "mispredicted", table->edges.mispredicted);
	json_stream_value(&json, "knows_predictions", json_boolean(table->edges.knows_predictions));
	json_stream_array(&json, "rows");
	ARRAY_EACH(edge, &table->edges) {
		AUTO_FREE char *name = NULL;
		struct branch_end from, to;

		if (!is_shown(table, edge->taken))
			break;
		TRY(find_end(table, edge->key.from, &from));
		TRY(find_end(table, edge->key.to, &to));
		TRY_ALLOC(name = text_format("%s -> %s", from.name, to.name));
		json_stream_object(&json, NULL);
		json_stream_value(&json, "name", json_text(name));
		json_stream_value(&json, "from", json_sprintf("0x%" PRIx64, from.address));
		json_stream_value(&json, "to", json_sprintf("0x%" PRIx64, to.address));
		json_stream_unsigned(&json, "branches", edge->taken);
		json_stream_unsigned(&json, "mispredicted", edge->mispredicted);
		write_end_json(table, &from, "source", &json);
		write_end_json(table, &to, "target", &json);
		json_stream_close(&json);
	}
	json_stream_close(&json);
	return report_finish_json(&json);
}

static const char *function_beside(const struct branch_end *end)
{
	return end->level.file && end->level.line ? end->level.name : NULL;
}

static struct error *sum_lines(struct branch_table *table)
{
	ARRAY_EACH(edge, &table->edges) {
		struct branch_end from, to;
		struct line_pair *pair;

		TRY(find_end(table, edge->key.from, &from));
		TRY(find_end(table, edge->key.to, &to));

		struct line_pair_key key = { from.name,
					     to.name,
					     from.level.file,
					     to.level.file,
					     function_beside(&from),
					     symbolizer_object_name(table->symbolizer,
								    from.key.object) };

		TRY(TABLE_INTERN(&table->pairs, key, &pair, NULL));
		pair->order = pair - table->pairs.items;
		pair->target = to.level.name != from.level.name ? function_beside(&to) : NULL;
		pair->taken += edge->taken;
		pair->mispredicted += edge->mispredicted;
		table->object_width = line_widen(&table->line, table->object_width, key.object);
	}
	return NULL;
}

static void write_titles(struct branch_table *table)
{
	line_print(&table->line, "%7s  %*s  ", "Share", table->count_width, "Taken");
	if (table->edges.knows_predictions)
		line_print(&table->line, "%*s  %7s  ", table->count_width, "Missed", "Rate");
	line_cell(&table->line, "Object", table->object_width);
	line_print(&table->line, "Branch");
	line_end(&table->line);
}

static void write_pair(struct branch_table *table, const struct line_pair *pair)
{
	struct text_line *line = &table->line;
	size_t target_columns = strlen(" -> ") + text_columns(pair->key.to);

	line_print(line, "%6.2f%%  %*s  ", percent_of(pair->taken, table->edges.taken),
		   table->count_width, text_count(pair->taken).text);
	if (table->edges.knows_predictions)
		line_print(line, "%*s  %6.2f%%  ", table->count_width,
			   text_count(pair->mispredicted).text,
			   percent_of(pair->mispredicted, pair->taken));
	line_cell(line, pair->key.object, table->object_width);
	line_name(line, pair->key.from, target_columns);
	line_remark(line, pair->key.function, target_columns);
	line_print(line, " -> ");
	line_name(line, pair->key.to, 0);
	line_remark(line, pair->target, 0);
	line_end(line);
}

static int compare_taken(const void *first, const void *second)
{
	const struct line_pair *a = first, *b = second;

	return COMPARE(b->taken, a->taken) ?: COMPARE(a->order, b->order);
}

static int compare_mispredicted(const void *first, const void *second)
{
	const struct line_pair *a = first, *b = second;

	return COMPARE(b->mispredicted, a->mispredicted) ?: compare_taken(a, b);
}

static struct error *write_text(struct branch_table *table)
{
	const struct branch_edges *edges = &table->edges;
	FILE *out = table->report->out;

	table->count_width = (int)MAX(strlen("Missed"), strlen(text_count(edges->taken).text));
	table->object_width = strlen("Object");
	TRY(sum_lines(table));
	report_write_overview(table->report);
	fprintf(out, "%s taken branches were recorded", text_count(edges->taken).text);
	if (edges->knows_predictions)
		fprintf(out, ", and %s of them (%.2f%%) were mispredicted.\n\n",
			text_count(edges->mispredicted).text,
			percent_of(edges->mispredicted, edges->taken));
	else
		fputs("; the records do not say which were mispredicted.\n\n", out);
	if (edges->mispredicted && table->pairs.count > MOST_MISPREDICTED_ROWS) {
		ARRAY_SORT(&table->pairs, compare_mispredicted);
		fputs("Most mispredicted:\n", out);
		write_titles(table);
		for (size_t i = 0; i < MOST_MISPREDICTED_ROWS; i++)
			if (table->pairs.items[i].mispredicted)
				write_pair(table, &table->pairs.items[i]);
		fputs("\nMost taken:\n", out);
	}
	ARRAY_SORT(&table->pairs, compare_taken);
	write_titles(table);
	ARRAY_EACH(pair, &table->pairs)
		if (is_shown(table, pair->taken))
			write_pair(table, pair);
	return NULL;
}

struct error *report_branches(const struct report *report)
{
	const struct catalog *catalog = report->analysis->catalog;
	SCOPED(branch_table) table = { report, catalog->symbolizer, .line = report_line(report) };

	if (!report->attributes->has_any && report->whole.samples)
		return error_hint(
			error_create("the samples of %s have no branch records",
				     report->analysis->selection.name),
			"record with --branches or `perf record -b`; on a machine without them, "
			"`annotate` finds hot loops, and -e branch-misses mispredictions");
	TRY(branch_edges_sum(catalog, report->attributes, &table.edges));
	return report->options->is_json ? write_json(&table) : write_text(&table);
}
