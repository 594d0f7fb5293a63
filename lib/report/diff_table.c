#include <math.h>

#include "report/cells.h"
#include "report/changed_callers.h"

enum {
	WIDE_TERMINAL = 120,   /* a narrower one shows the change of weight without its two sides */
	OBJECT_TERMINAL = 100, /* and a still narrower one leaves out the objects */
	SHORT_TABLE = 16,      /* rows; a longer one has a summary of its callers above it */
	SUMMARY_ROWS = 10,
};

struct diff_table {
	const struct diff *diff;
	struct text_line line;
	int amount_width;
	size_t object_width; /* 0: there is no such column */
};

static const struct selection *selection_shown(const struct diff *diff)
{
	return &diff->sides[DIFF_AFTER].analysis->selection;
}

static double share_of(const struct diff *diff, size_t side, const struct diff_change *change)
{
	return percent_of(change->sides[side].amount, diff->sides[side].flat.whole.amount);
}

static enum flat_order order_of(const struct diff *diff)
{
	return diff->options->function ? SORT_TOTAL : diff->options->profile.order;
}

static bool reaches_threshold(const struct diff *diff, const struct diff_change *change)
{
	double whole = fmax((double)diff->sides[DIFF_BEFORE].flat.whole.amount, 1);

	return fmax(fabs(change->share), 100 * fabs(change->weight) / whole) >=
	       diff->options->threshold;
}

static bool is_shown(const struct diff *diff, const struct diff_row *row)
{
	return reaches_threshold(diff, order_of(diff) == SORT_SELF ? &row->self : &row->total);
}

/* In a table of self, a function that was only ever a caller needs a change of its total beyond
 * sampling noise. */
static bool is_in_table(const struct diff *diff, const struct diff_row *row)
{
	return is_shown(diff, row) &&
	       (order_of(diff) == SORT_TOTAL || row->self.sides[DIFF_BEFORE].samples ||
		row->self.sides[DIFF_AFTER].samples ||
		row->total.deviations > DIFF_NOISE_DEVIATIONS);
}

static struct phrase change_text(const struct diff *diff, uint64_t before, uint64_t after)
{
	uint64_t size = MAX(before, after) - MIN(before, after);
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%c%.30s", after < before ? '-' : '+',
		 cell_amount(size, selection_shown(diff)->unit).text);
	return phrase;
}

static void write_side(const struct diff *diff, size_t index, const char *title, FILE *out)
{
	const struct diff_side *side = &diff->sides[index];
	const struct analysis *analysis = side->analysis;

	fputs(title, out);
	text_write(out, side->source, "");
	fputs(": ", out);
	text_write(out, analysis->selection.name, "");
	fprintf(out, ", %s in %s samples",
		cell_amount(side->flat.whole.amount, analysis->selection.unit).text,
		text_count(side->flat.whole.samples).text);
	cell_write_coverage(out, analysis);
	fprintf(out, ", %s unresolved, %s lost\n", text_count(side->unresolved.samples).text,
		text_count(load_lost_samples(&analysis->summary.status)).text);
}

static void write_overview(const struct diff *diff, FILE *out)
{
	uint64_t before = diff->sides[DIFF_BEFORE].flat.whole.amount;
	uint64_t after = diff->sides[DIFF_AFTER].flat.whole.amount;

	write_side(diff, DIFF_BEFORE, "Before: ", out);
	write_side(diff, DIFF_AFTER, "After:  ", out);
	fprintf(out, "Change: %s", change_text(diff, before, after).text);
	if (before)
		fprintf(out, " (%+.2f%%)", percent_of(after, before) - 100);
	fputs("; ~ marks what two runs of one program may differ by\n"
	      "Two logs cannot prove a change: `pmcprof compare` repeats the runs, and can\n",
	      out);
}

/* `measure` has the main columns. The change of the other one follows them. */
static void write_titles(struct diff_table *table, enum flat_order measure, const char *names)
{
	const char *const titles[] = { [SORT_SELF] = "Self", [SORT_TOTAL] = "Total" };
	struct text_line *line = &table->line;
	int width = table->amount_width;

	line_end(line);
	line_print(line, "%7s  %7s  %8s   ", "Before", "After", titles[measure]);
	if (line->columns >= WIDE_TERMINAL)
		line_print(line, "%*s  %*s  ", width, "Before", width, "After");
	line_print(line, "%*s   %7s   ", width + 1, "Change",
		   titles[measure == SORT_SELF ? SORT_TOTAL : SORT_SELF]);
	if (table->object_width)
		line_cell(line, "Object", table->object_width);
	line_print(line, "%s", names);
	line_end(line);
}

static char noise_mark(bool is_noise)
{
	return is_noise ? '~' : ' ';
}

static void write_row(struct diff_table *table, enum flat_order measure, const struct diff_row *row)
{
	const struct diff *diff = table->diff;
	const struct diff_change *change = measure == SORT_SELF ? &row->self : &row->total;
	const struct diff_change *other = measure == SORT_SELF ? &row->total : &row->self;
	uint64_t before = change->sides[DIFF_BEFORE].amount,
		 after = change->sides[DIFF_AFTER].amount;
	enum log_unit unit = selection_shown(diff)->unit;
	struct text_line *line = &table->line;
	int width = table->amount_width;

	line_print(line, "%6.2f%%  %6.2f%%  %+7.2f%%%c  ", share_of(diff, DIFF_BEFORE, change),
		   share_of(diff, DIFF_AFTER, change), change->share,
		   noise_mark(change->share_is_noise));
	if (line->columns >= WIDE_TERMINAL)
		line_print(line, "%*s  %*s  ", width, cell_amount(before, unit).text, width,
			   cell_amount(after, unit).text);
	line_print(line, "%*s%c %+7.2f%%%c  ", width + 1, change_text(diff, before, after).text,
		   noise_mark(change->weight_is_noise), other->share,
		   noise_mark(other->share_is_noise));
	if (table->object_width)
		line_cell(line, row->object, table->object_width);
	line_name(line, row->name, 0);
	line_end(line);
}

static void write_rows(struct diff_table *table, const struct diff_rows *rows, const char *names)
{
	write_titles(table, order_of(table->diff), names);
	ARRAY_EACH(row, rows)
		if (is_in_table(table->diff, row))
			write_row(table, order_of(table->diff), row);
}

static struct error *write_changed_callers(struct diff_table *table)
{
	AUTO_ARRAY struct diff_rows rows = { 0 };

	TRY(changed_callers_choose(table->diff, SUMMARY_ROWS, &rows));
	if (rows.count)
		write_titles(table, SORT_TOTAL, "Changed callers");
	ARRAY_EACH(row, &rows)
		write_row(table, SORT_TOTAL, row);
	return NULL;
}

/* Returns how many of the rows are shown. */
static size_t measure(struct diff_table *table, const struct diff_rows *rows)
{
	size_t shown = 0;

	ARRAY_EACH(row, rows) {
		shown += is_in_table(table->diff, row);
		if (table->object_width)
			table->object_width =
				line_widen(&table->line, table->object_width, row->object);
	}
	return shown;
}

static struct error *write_text(const struct diff *diff, FILE *out)
{
	const struct diff_options *options = diff->options;
	uint64_t most = MAX(diff->sides[DIFF_BEFORE].flat.whole.amount,
			    diff->sides[DIFF_AFTER].flat.whole.amount);
	struct diff_table table = {
		.diff = diff,
		.line = line_start(out, options->columns),
		.amount_width = cell_amount_width(most, selection_shown(diff)->unit),
	};

	if (cell_has_objects(options->by) && table.line.columns >= OBJECT_TERMINAL)
		table.object_width = strlen("Object");

	size_t shown = measure(&table, &diff->rows);

	measure(&table, &diff->callers);
	measure(&table, &diff->callees);
	write_overview(diff, out);
	if (shown > SHORT_TABLE && options->by == BY_FUNCTION && !options->function)
		TRY(write_changed_callers(&table));
	write_rows(&table, &diff->rows, cell_titles[options->by]);
	if (diff->callers.count)
		write_rows(&table, &diff->callers, "Callers");
	if (diff->callees.count)
		write_rows(&table, &diff->callees, "Callees");
	return NULL;
}

static struct error *add_weight(json_t *owner, size_t side, struct weight weight, json_t **out)
{
	TRY(json_set(owner, diff_side_names[side], *out = json_object()));
	TRY(json_set(*out, "samples", cell_count_json(weight.samples)));
	return json_set(*out, "weight", cell_count_json(weight.amount));
}

static struct error *add_change(json_t *item, const char *prefix, const struct diff_change *change)
{
	uint64_t weight = change->sides[DIFF_AFTER].amount - change->sides[DIFF_BEFORE].amount;
	const struct {
		const char *key;
		json_t *value;
	} members[] = {
		{ "share_change", json_real(change->share) },
		{ "weight_change", json_integer((json_int_t)weight) },
		{ "share_is_noise", json_boolean(change->share_is_noise) },
		{ "weight_is_noise", json_boolean(change->weight_is_noise) },
	};
	struct error *error = NULL;

	for (size_t i = 0; i < COUNT_OF(members); i++) {
		char key[32];

		snprintf(key, sizeof(key), "%s%s", prefix, members[i].key);
		error = error_first(error, json_set(item, key, members[i].value));
	}
	return error;
}

static struct error *add_row(struct json_stream *json, const struct diff *diff,
			     const struct diff_row *row)
{
	json_auto_t *item = NULL;
	json_t *part;

	TRY_ALLOC(item = json_object());
	TRY(json_set(item, "name", json_text(row->name)));
	TRY(json_set(item, "object", json_text(row->object)));
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		TRY(add_weight(item, side, row->self.sides[side], &part));
		TRY(json_set(part, "self", json_real(share_of(diff, side, &row->self))));
		TRY(json_set(part, "total", json_real(share_of(diff, side, &row->total))));
	}
	TRY(add_change(item, "", &row->self));
	TRY(add_change(item, "total_", &row->total));
	json_stream_value(json, NULL, TAKE(item));
	return NULL;
}

static struct error *add_rows(struct json_stream *json, const struct diff *diff, const char *key,
			      const struct diff_rows *rows)
{
	json_stream_array(json, key);
	ARRAY_EACH(row, rows)
		if (is_shown(diff, row))
			TRY(add_row(json, diff, row));
	json_stream_close(json);
	return NULL;
}

static struct error *write_json(const struct diff *diff, FILE *out)
{
	struct json_stream json = { .file = out };
	json_auto_t *top = NULL;
	json_t *part;

	TRY_ALLOC(top = json_object());
	TRY(json_set(top, "event", json_text(selection_shown(diff)->name)));
	TRY(json_set(top, "unit", json_string(cell_unit_name(selection_shown(diff)->unit))));
	for (size_t index = 0; index < DIFF_SIDES; index++) {
		const struct diff_side *side = &diff->sides[index];

		TRY(add_weight(top, index, side->flat.whole, &part));
		TRY(json_set(part, "unresolved", cell_count_json(side->unresolved.samples)));
		TRY(json_set(part, "lost",
			     cell_count_json(load_lost_samples(&side->analysis->summary.status))));
		TRY(cell_add_coverage(part, side->analysis));
	}
	json_stream_object(&json, NULL);
	json_stream_members(&json, TAKE(top));
	TRY(add_rows(&json, diff, "rows", &diff->rows));
	if (diff->options->function) {
		TRY(add_rows(&json, diff, "callers", &diff->callers));
		TRY(add_rows(&json, diff, "callees", &diff->callees));
	}
	json_stream_close(&json);
	return json_stream_finish(&json);
}

struct error *diff_write(const struct diff *diff, FILE *out)
{
	return diff->options->is_json ? write_json(diff, out) : write_text(diff, out);
}
