#include <math.h>

#include "report/cells.h"
#include "report/diff.h"
#include "report/json_list.h"

static const char *const side_keys[DIFF_SIDES] = { "before", "after" };

static const struct selection *selection_shown(const struct diff *diff)
{
	return &diff->sides[DIFF_AFTER].analysis->selection;
}

static double share_of(const struct diff *diff, size_t side, struct weight weight)
{
	return percent_of(weight.amount, diff->sides[side].flat.whole.amount);
}

static bool is_shown(const struct diff *diff, const struct diff_row *row)
{
	double whole = (double)diff->sides[DIFF_BEFORE].flat.whole.amount;

	return fmax(fabs(row->share_change), 100 * fabs(row->weight_change) / whole) >=
	       diff->options->threshold;
}

/* A function that was only ever a caller has no weight of its own to compare. */
static bool is_in_table(const struct diff *diff, const struct diff_row *row)
{
	return is_shown(diff, row) &&
	       (row->self[DIFF_BEFORE].samples || row->self[DIFF_AFTER].samples);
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
	fprintf(out, ", %s in %s samples, %s unresolved, %s lost\n",
		cell_amount(side->flat.whole.amount, analysis->selection.unit).text,
		text_count(side->flat.whole.samples).text, text_count(side->flat.unresolved).text,
		text_count(load_lost_samples(&analysis->summary.status)).text);
}

static void write_overview(const struct diff *diff, FILE *out)
{
	uint64_t before = diff->sides[DIFF_BEFORE].flat.whole.amount;
	uint64_t after = diff->sides[DIFF_AFTER].flat.whole.amount;

	write_side(diff, DIFF_BEFORE, "Before: ", out);
	write_side(diff, DIFF_AFTER, "After:  ", out);
	fprintf(out, "Change: %s (%+.2f%%); ~ marks a change that is within sampling noise\n\n",
		change_text(diff, before, after).text, percent_of(after, before) - 100);
}

static void write_row(const struct diff *diff, const struct diff_row *row, int amount_width,
		      FILE *out)
{
	struct weight before = row->self[DIFF_BEFORE], after = row->self[DIFF_AFTER];
	enum log_unit unit = selection_shown(diff)->unit;

	fprintf(out, "%6.2f%%  %6.2f%%  %+7.2f%%%c  ", share_of(diff, DIFF_BEFORE, before),
		share_of(diff, DIFF_AFTER, after), row->share_change,
		row->share_is_noise ? '~' : ' ');
	fprintf(out, "%*s  %*s  %*s%c  ", amount_width, cell_amount(before.amount, unit).text,
		amount_width, cell_amount(after.amount, unit).text, amount_width + 1,
		change_text(diff, before.amount, after.amount).text,
		row->weight_is_noise ? '~' : ' ');
}

/* The end of the rows that there is room for; *hidden counts the others. */
static const struct diff_row *fit_rows(const struct diff *diff, size_t *hidden)
{
	const struct diff_row *end = diff->rows.items;
	size_t room = diff->options->most_rows ?: SIZE_MAX;

	*hidden = 0;
	ARRAY_EACH(row, &diff->rows) {
		if (!is_in_table(diff, row))
			continue;
		if (room) {
			room--;
			end = row + 1;
		} else {
			++*hidden;
		}
	}
	return end;
}

static void write_text(const struct diff *diff, FILE *out)
{
	uint64_t most = MAX(diff->sides[DIFF_BEFORE].flat.whole.amount,
			    diff->sides[DIFF_AFTER].flat.whole.amount);
	int amount_width = cell_amount_width(most, selection_shown(diff)->unit);
	bool has_objects = cell_has_objects(diff->options->by);
	size_t object_width = strlen("Object");
	size_t hidden;
	const struct diff_row *end = fit_rows(diff, &hidden);

	for (const struct diff_row *row = diff->rows.items; row < end; row++)
		if (is_in_table(diff, row))
			object_width = cell_widen(object_width, row->object);
	write_overview(diff, out);
	fprintf(out, "%7s  %7s  %8s   %*s  %*s  %*s   ", "Before", "After", "Change", amount_width,
		"Before", amount_width, "After", amount_width + 1, "Change");
	if (has_objects)
		cell_write_name(out, "Object", object_width);
	fprintf(out, "%s\n", cell_titles[diff->options->by]);
	for (const struct diff_row *row = diff->rows.items; row < end; row++) {
		if (!is_in_table(diff, row))
			continue;
		write_row(diff, row, amount_width, out);
		if (has_objects)
			cell_write_name(out, row->object, object_width);
		text_write(out, row->name, "");
		fputc('\n', out);
	}
	cell_write_hidden(out, hidden);
}

static struct error *add_weight(json_t *owner, size_t side, struct weight weight, json_t **out)
{
	TRY(json_set(owner, side_keys[side], *out = json_object()));
	TRY(json_set(*out, "samples", cell_count_json(weight.samples)));
	return json_set(*out, "weight", cell_count_json(weight.amount));
}

static struct error *add_row(struct json_list *rows, const struct diff *diff,
			     const struct diff_row *row)
{
	uint64_t change = row->self[DIFF_AFTER].amount - row->self[DIFF_BEFORE].amount;
	json_auto_t *item = NULL;
	json_t *part;

	TRY_ALLOC(item = json_object());
	TRY(json_set(item, "name", json_text(row->name)));
	TRY(json_set(item, "object", json_text(row->object)));
	for (size_t side = 0; side < DIFF_SIDES; side++) {
		TRY(add_weight(item, side, row->self[side], &part));
		TRY(json_set(part, "self", json_real(share_of(diff, side, row->self[side]))));
		TRY(json_set(part, "total", json_real(share_of(diff, side, row->total[side]))));
	}
	TRY(json_set(item, "share_change", json_real(row->share_change)));
	TRY(json_set(item, "weight_change", json_integer((json_int_t)change)));
	TRY(json_set(item, "share_is_noise", json_boolean(row->share_is_noise)));
	TRY(json_set(item, "weight_is_noise", json_boolean(row->weight_is_noise)));
	return json_list_add(rows, item);
}

static struct error *write_json(const struct diff *diff, FILE *out)
{
	json_auto_t *top = NULL;
	struct json_list rows;
	json_t *part;

	TRY_ALLOC(top = json_object());
	TRY(json_set(top, "event", json_text(selection_shown(diff)->name)));
	TRY(json_set(top, "unit", json_string(cell_unit_name(selection_shown(diff)->unit))));
	for (size_t index = 0; index < DIFF_SIDES; index++) {
		const struct diff_side *side = &diff->sides[index];

		TRY(add_weight(top, index, side->flat.whole, &part));
		TRY(json_set(part, "unresolved", cell_count_json(side->flat.unresolved)));
		TRY(json_set(part, "lost",
			     cell_count_json(load_lost_samples(&side->analysis->summary.status))));
	}
	TRY(json_list_open(&rows, top, "rows", out));
	ARRAY_EACH(row, &diff->rows)
		if (is_shown(diff, row))
			TRY(add_row(&rows, diff, row));
	json_list_close(&rows);
	return NULL;
}

struct error *diff_write(const struct diff *diff, FILE *out)
{
	if (diff->options->is_json)
		return write_json(diff, out);
	write_text(diff, out);
	return NULL;
}
