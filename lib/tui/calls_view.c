/* One function between its callers and its callees. */
#include "tui/screen.h"

enum {
	RELATION_COLUMNS = 11,
	BAR_COLUMNS = 10,
	LEAST_COLUMNS_FOR_BAR = 70,
};

struct caller_or_callee {
	uint32_t label;
	bool is_callee;
	struct weight weight;
};

struct callers_and_callees {
	ARRAY_MEMBERS(struct caller_or_callee);
};

static struct error *find_call_rows(const struct top_snapshot *snapshot, uint32_t subject,
				    struct callers_and_callees *rows)
{
	ARRAY_EACH(call, &snapshot->calls)
		if (call->callee == subject)
			TRY(ARRAY_PUSH(rows, (struct caller_or_callee){ call->caller, false,
									call->weight }));
	ARRAY_EACH(call, &snapshot->calls)
		if (call->caller == subject)
			TRY(ARRAY_PUSH(rows, (struct caller_or_callee){ call->callee, true,
									call->weight }));
	return NULL;
}

static struct flat_row find_row(const struct top_snapshot *snapshot, uint32_t label)
{
	ARRAY_EACH(row, &snapshot->rows)
		if (row->label == label)
			return *row;
	return (struct flat_row){ label };
}

static void draw_subject(const struct top_snapshot *snapshot, struct flat_row row,
			 struct canvas *canvas)
{
	canvas_text(canvas, ATTR_PLAIN, " ");
	draw_function(&snapshot->functions.items[row.label], canvas);
	canvas_format(canvas, ATTR_PLAIN, "  self %.2f%%  total %.2f%%",
		      snapshot_percent(snapshot, row.self), snapshot_percent(snapshot, row.total));
	canvas_end_line(canvas);
}

static void draw_call_row(const struct top_snapshot *snapshot,
			  const struct caller_or_callee *call_row, struct weight subject, int bar,
			  struct canvas *canvas)
{
	double share = percent_of(call_row->weight.amount, subject.amount);

	canvas_skip_to(canvas, RELATION_COLUMNS);
	canvas_format(canvas, attr_of_share(share), "%6.1f%% ", share);
	canvas_bar(canvas, attr_of_share(share), share / 100, bar);
	canvas_format(canvas, ATTR_PLAIN, " %6.2f%%  ",
		      snapshot_percent(snapshot, call_row->weight));
	draw_function(&snapshot->functions.items[call_row->label], canvas);
	canvas_end_line(canvas);
}

/* LABEL_NONE while nothing matches --function. */
static uint32_t subject_of(struct screen *screen)
{
	uint32_t subject = screen_page(screen)->subject;

	if (subject != SUBJECT_NAMED)
		return subject;
	return screen->snapshot && screen->snapshot->state.subject == SUBJECT_NAMED
		       ? screen->snapshot->subject
		       : LABEL_NONE;
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	struct view_page *page = screen_page(screen);
	int bar = canvas->extent.width >= LEAST_COLUMNS_FOR_BAR ? BAR_COLUMNS : 0;
	AUTO_ARRAY struct callers_and_callees rows = { 0 };

	if (screen_explain_emptiness(screen, canvas) || snapshot->state.by != BY_FUNCTION)
		return NULL;

	uint32_t label = subject_of(screen);

	page->selected = label == LABEL_NONE ? LABEL_NONE : page->selected;
	if (label == LABEL_NONE) {
		canvas_format(canvas, ATTR_FAINT, "  no function matches '%s'",
			      screen->options->function);
		canvas_end_line(canvas);
		return NULL;
	}

	struct flat_row subject = find_row(snapshot, label);

	if (snapshot->has_all_calls || snapshot->subject == label)
		TRY(find_call_rows(snapshot, label, &rows));
	if (canvas->stream)
		canvas->extent.width = CANVAS_MAX_WIDTH;
	draw_subject(snapshot, subject, canvas);
	canvas->line_attr = ATTR_HEADING;
	canvas_format(canvas, ATTR_HEADING, "%*s  SHARE %*s  OF ALL  FUNCTION", RELATION_COLUMNS,
		      "", bar, "");
	canvas_end_line(canvas);

	ARRAY_EACH(call_row, &rows)
		if (page->has_moved && call_row->label == page->selected &&
		    call_row->is_callee == page->selected_is_callee)
			page->cursor = call_row - rows.items;
	page->selected = LABEL_NONE;
	if (!rows.count)
		return NULL;
	page_move_cursor(page, rows.count, canvas);
	for (long i = page->first_shown; i < (long)rows.count && canvas_rows_left(canvas) > 0;
	     i++) {
		const struct caller_or_callee *call_row = &rows.items[i];

		if (i == page->cursor) {
			canvas->line_attr = ATTR_SELECTED;
			page->selected = call_row->label;
			page->selected_is_callee = call_row->is_callee;
		}
		if (i == page->first_shown || call_row->is_callee != call_row[-1].is_callee)
			canvas_text(canvas, ATTR_ACCENT,
				    call_row->is_callee ? " calls" : " called by");
		draw_call_row(snapshot, call_row, subject.total, bar, canvas);
	}
	return NULL;
}

/* In this view, a annotates the subject and not the row under the cursor. */
static bool handle_key(struct screen *screen, int key)
{
	if (key == 'a' && subject_of(screen) != LABEL_NONE)
		screen_open(screen, &annotate_view, subject_of(screen));
	return key == 'a';
}

const struct view calls_view = { draw, handle_key, "Esc back\tEnter open\ta annotate\tf flame\t" };
