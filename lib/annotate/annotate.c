#include "annotate/annotate.h"

#include <inttypes.h>

#include "annotate/branch_notes.h"
#include "annotate/function_choice.h"
#include "annotate/own_lines.h"
#include "annotate/source_files.h"
#include "base/text.h"
#include "profile/short_name.h"

enum {
	MOST_HOT_LINES = 5,
	MOST_OWN_LINES = 15,
	MOST_CALLEES = 3, /* of each line */
	LEAST_CALLEE_PERCENT = 1,
	/* Of a line of output, what is not a name: shares, an address and an instruction. */
	COLUMNS_BESIDE_NAME = 66,
	FEWEST_NAME_COLUMNS = 30,
};

static const char *const link_words[] = {
	[OWN_LINE_CALLS] = "calls ",
	[OWN_LINE_INLINES] = "inlines ",
	[OWN_LINE_ENTERS] = "enters ",
};

struct hot_line {
	struct hot_line_key {
		WITHOUT_PADDING(const char *file; uintptr_t line;)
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

static void write_source_line(const char *file, uint32_t line, const char *text, FILE *out)
{
	text += strspn(text, " ");
	text_write(out, basename(file), "");
	fprintf(out, ":%" PRIu32 "%s", line, *text ? "  " : "");
	text_write(out, text, "");
	fputc('\n', out);
}

static bool shows_callee(const struct own_lines *lines, const struct own_line_cost *cost)
{
	return cost->key.callee &&
	       percent_of(cost->weight.amount, lines->total.amount) >= LEAST_CALLEE_PERCENT;
}

/* Whether the lines say more than the disassembly's heaviest lines do. */
static bool is_worth_showing(const struct own_lines *lines)
{
	uint64_t in_callees = 0;

	ARRAY_EACH(cost, &lines->costs)
		in_callees += cost->key.callee ? cost->weight.amount : 0;
	return percent_of(in_callees, lines->total.amount) >= LEAST_CALLEE_PERCENT;
}

static struct error *write_own_line(const struct own_line_cost *cost, struct weight total,
				    struct source_files *files, FILE *out)
{
	SCOPED(arena) arena = { 0 };
	struct source_text *source;
	const char *text;

	write_share(cost->line_weight, total, out);
	if (!cost->key.file || !cost->key.line) {
		fputs("(no source line)\n", out);
		return NULL;
	}
	TRY(source_files_find(files, cost->key.file, &source));
	TRY_ALLOC(text = source_text_line(source, cost->key.line, &arena));
	write_source_line(cost->key.file, cost->key.line, text, out);
	return NULL;
}

static struct error *write_own_lines(const struct own_lines *lines,
				     const struct annotate_options *options, FILE *out)
{
	SCOPED(source_files) files = { 0 };
	struct weight rest = { 0 };
	size_t line_count = 0, callee_count = 0;

	TRY(source_files_create(options, &files));
	fprintf(out, "\nits lines with what they inline and call, as shares of %s sample%s:\n",
		text_count(lines->total.samples).text, lines->total.samples == 1 ? "" : "s");
	ARRAY_EACH(cost, &lines->costs) {
		if (cost == lines->costs.items || cost->key.file != cost[-1].key.file ||
		    cost->key.line != cost[-1].key.line) {
			callee_count = 0;
			if (++line_count <= MOST_OWN_LINES)
				TRY(write_own_line(cost, lines->total, &files, out));
		}
		if (line_count > MOST_OWN_LINES) {
			weight_add(&rest, cost->weight);
		} else if (shows_callee(lines, cost) && callee_count++ < MOST_CALLEES) {
			fprintf(out, "%9s", "");
			write_share(cost->weight, lines->total, out);
			fputs(link_words[cost->key.link], out);
			short_name_write(out, cost->key.callee, options->name_columns);
			fputc('\n', out);
		}
	}
	if (rest.samples) {
		write_share(rest, lines->total, out);
		fprintf(out, "(%zu more)\n", line_count - MOST_OWN_LINES);
	}
	return NULL;
}

static int compare_lines(const void *first, const void *second)
{
	const struct hot_line *a = first, *b = second;

	return COMPARE(b->weight.amount, a->weight.amount) ?: strcmp(a->key.file, b->key.file) ?: COMPARE(a->key.line, b->key.line);
}

/* The compiler scatters a line's instructions, so the disassembly never shows its whole share. */
static struct error *write_hot_lines(const struct annotation *annotation, FILE *out)
{
	AUTO_TABLE TABLE(struct hot_line) lines = { 0 };
	const char *source = "";

	ARRAY_EACH(row, &annotation->rows) {
		struct hot_line_key key = { row->file, row->line };
		struct hot_line *line;

		if (row->kind == ANNOTATE_SOURCE)
			source = row->text;
		if (!annotate_row_is_code(row) || !row->line || !row->weight.samples)
			continue;
		TRY(TABLE_INTERN(&lines, key, &line, NULL));
		line->text = source;
		weight_add(&line->weight, row->weight);
	}
	if (!lines.count)
		return NULL;
	ARRAY_SORT(&lines, compare_lines);
	fputs("\nheaviest lines:\n", out);
	for (size_t id = 0; id < MIN(lines.count, MOST_HOT_LINES); id++) {
		const struct hot_line *line = &lines.items[id];

		write_share(line->weight, annotation->weight, out);
		write_source_line(line->key.file, line->key.line, line->text, out);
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

static void write_title(const struct annotate_options *options, const struct analysis *analysis,
			struct weight own, struct weight total, FILE *out)
{
	uint64_t whole = selection_total(&analysis->selection, &analysis->profile).amount;

	short_name_write(out, options->function, options->name_columns);
	fprintf(out, ": %s sample%s, %.2f%% of ", text_count(own.samples).text,
		own.samples == 1 ? "" : "s", percent_of(own.amount, whole));
	text_write(out, analysis->selection.name, "");
	if (total.samples > own.samples)
		fprintf(out, "; %.2f%% with its calls", percent_of(total.amount, whole));
	fputc('\n', out);
}

struct error *annotate_run(const struct profile_options *profile, struct annotate_options options,
			   size_t columns, FILE *out)
{
	AUTO(analysis) *analysis = NULL;
	AUTO(annotation) *annotation = NULL;
	AUTO_ARRAY struct annotate_hits hits = { 0 };
	SCOPED(own_lines) lines = { 0 };
	SCOPED(attribute_sums) branches = { 0 };

	options.name_columns =
		MAX(columns, COLUMNS_BESIDE_NAME + FEWEST_NAME_COLUMNS) - COLUMNS_BESIDE_NAME;
	TRY(analysis_create_with_branches(profile, &branches, &analysis));
	TRY(annotate_choose_function(&analysis->profile, &analysis->selection, options.function,
				     &options.function));
	TRY(annotate_hits_gather(&analysis->profile, &analysis->selection, &hits));
	TRY(annotation_create(analysis->catalog->symbolizer, &hits, &options, &annotation));
	TRY(annotation_add_branches(annotation, analysis->catalog, &branches));
	TRY(own_lines_sum(&analysis->profile, &analysis->selection, options.function, &lines));

	write_title(&options, analysis, annotation->weight, lines.total, out);
	if (is_worth_showing(&lines))
		TRY(write_own_lines(&lines, &options, out));
	if (annotation->weight.samples && lines.total.samples > annotation->weight.samples)
		fprintf(out, "\nthe shares below are of the %s samples in its own code\n",
			text_count(annotation->weight.samples).text);
	TRY(write_hot_lines(annotation, out));
	ARRAY_EACH(row, &annotation->rows)
		write_row(row, annotation->weight, out);
	return NULL;
}
