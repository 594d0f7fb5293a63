#include "annotate/annotate.h"

#include <inttypes.h>

#include "annotate/choice.h"
#include "base/text.h"

enum {
	MOST_HOT_LINES = 5
};

struct hot_line {
	struct line_key {
		const char *file;
		uint64_t line;
	} key;
	const char *text;
	struct weight weight;
};

static void write_share(struct weight part, struct weight whole, FILE *out)
{
	if (part.samples)
		fprintf(out, "%6.2f%%  ", percent_of(part.amount, whole.amount));
	else
		fprintf(out, "%9s", "");
}

static int compare_lines(const void *first, const void *second)
{
	const struct hot_line *a = first, *b = second;

	return COMPARE(b->weight.amount, a->weight.amount) ?: strcmp(a->key.file, b->key.file) ?: COMPARE(a->key.line, b->key.line);
}

/* The compiler scatters a line's instructions, so its whole share shows only here. */
static struct error *write_hot_lines(const struct annotation *annotation, FILE *out)
{
	SCOPED(table) lines = TABLE_OF(struct line_key, struct hot_line);
	const char *source = "";

	ARRAY_EACH(row, &annotation->rows) {
		uint32_t id;

		if (row->kind == ANNOTATE_SOURCE)
			source = row->text + strspn(row->text, " ");
		if (row->kind != ANNOTATE_INSTRUCTION || !row->line || !row->weight.samples)
			continue;
		TRY(table_intern(&lines, &(struct line_key){ row->file, row->line }, &id, NULL));

		struct hot_line *line = table_row(&lines, id);

		line->text = source;
		weight_add(&line->weight, row->weight);
	}
	if (!lines.count)
		return NULL;
	qsort(lines.rows, lines.count, sizeof(struct hot_line), compare_lines);
	fputs("\nheaviest lines:\n", out);
	for (size_t id = 0; id < MIN(lines.count, MOST_HOT_LINES); id++) {
		const struct hot_line *line = table_row(&lines, id);

		write_share(line->weight, annotation->weight, out);
		text_write(out, basename(line->key.file), "");
		fprintf(out, ":%" PRIu64 "%s", line->key.line, *line->text ? "  " : "");
		text_write(out, line->text, "");
		fputc('\n', out);
	}
	return NULL;
}

static void write_row(const struct annotate_row *row, struct weight whole, FILE *out)
{
	if (row->kind == ANNOTATE_FUNCTION)
		fputc('\n', out);
	write_share(row->weight, whole, out);
	if (row->kind == ANNOTATE_SOURCE)
		fprintf(out, "%5" PRIu32 " |%s", row->line, *row->text ? " " : "");
	else if (row->kind == ANNOTATE_INSTRUCTION)
		fprintf(out, "%16" PRIx64 ":%s", row->address, *row->text ? "  " : "");
	else if (row->kind == ANNOTATE_NOTE)
		fputs("note: ", out);
	text_write(out, row->text, "");
	fputc('\n', out);
}

static void write_title(const char *function, const struct analysis *analysis, struct weight weight,
			FILE *out)
{
	struct weight total = selection_total(&analysis->selection, &analysis->profile);

	text_write(out, function, "");
	fprintf(out, ": %s sample%s, %.2f%% of ", text_count(weight.samples).text,
		weight.samples == 1 ? "" : "s", percent_of(weight.amount, total.amount));
	text_write(out, analysis->selection.name, "");
	fputs("; the shares below are of these\n", out);
}

struct error *annotate_run(const struct profile_options *profile, struct annotate_options options,
			   FILE *out)
{
	AUTO(analysis) *analysis = NULL;
	AUTO(annotation) *annotation = NULL;
	AUTO_ARRAY struct annotate_hits hits = { 0 };

	TRY(analysis_create(profile, 0, &analysis));

	struct symbolizer *symbolizer = analysis->catalog->symbolizer;

	TRY(annotate_hits_gather(&analysis->profile, &analysis->selection, &hits));
	TRY(annotate_choose_function(symbolizer, &hits, options.function, &options.function));
	TRY(annotation_create(symbolizer, &hits, &options, &annotation));
	write_title(options.function, analysis, annotation->weight, out);
	TRY(write_hot_lines(annotation, out));
	ARRAY_EACH(row, &annotation->rows)
		write_row(row, annotation->weight, out);
	return NULL;
}
