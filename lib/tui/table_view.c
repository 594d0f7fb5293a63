/* The table: a row for each function, object, thread, process, CPU or command. */
#include <ctype.h>

#include "tui/screen.h"

enum {
	SHARE_COLUMNS = 8,
	BAR_COLUMNS = 8,
	LEAST_COLUMNS_FOR_BAR = 100,
	LEAST_COLUMNS_FOR_TOTAL = 36,
	LEAST_NAME_COLUMNS = 14,
	LEAST_RELATED_COLUMNS = 12,
	WIDEST_OBJECT = 22,
	LEAST_EVENT_COLUMNS = 8,
	RELATED_IN_TEXT = 3,
	WIDEST_NAME_IN_TEXT = 200,
	GAP = 2,
};

struct row_indexes {
	ARRAY_MEMBERS(uint32_t);
};

/* The widths of the columns; 0 for one that there is no room for. */
struct column_widths {
	int bar;
	int total;
	int name;
	int object;
	int longest_name; /* what these two would need to cut nothing */
	int longest_object;
	size_t events; /* how many of the group's columns */
};

static struct error *find_rows(struct screen *screen, struct row_indexes *indexes)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	struct view_page *page = screen_page(screen);

	if (!page->has_moved)
		page->cursor = 0;
	for (size_t i = 0; i < snapshot->rows.count; i++) {
		uint32_t index = screen->sorts_by_total ? snapshot->by_total.items[i] : i;
		uint32_t label = snapshot->rows.items[index].label;

		if (!screen_matches_search(screen, snapshot_row_label(snapshot, label)))
			continue;
		if (page->has_moved && label == page->selected)
			page->cursor = (long)indexes->count;
		TRY(ARRAY_PUSH(indexes, index));
	}
	return NULL;
}

static int event_width(const struct top_snapshot *snapshot, size_t column)
{
	return MAX((int)text_columns(snapshot->titles.items[column]), LEAST_EVENT_COLUMNS);
}

/* Widths go in steps, so that the columns seldom jump as names come and go. */
static int round_up(size_t columns)
{
	return (int)(MIN(columns, (size_t)CANVAS_MAX_WIDTH) + 3) / 4 * 4;
}

static struct column_widths choose_widths(const struct top_snapshot *snapshot,
					  const uint32_t *indexes, size_t count, int width)
{
	struct column_widths widths = {
		.bar = width >= LEAST_COLUMNS_FOR_BAR && !snapshot->column_count ? BAR_COLUMNS : 0,
		.total = width >= LEAST_COLUMNS_FOR_TOTAL ? SHARE_COLUMNS : 0,
		.name = LEAST_NAME_COLUMNS,
	};
	int left = width - SHARE_COLUMNS - (widths.bar ? widths.bar + 1 : 0) - widths.total - GAP;

	for (size_t i = 0; i < count; i++) {
		const struct label *label =
			snapshot_row_label(snapshot, snapshot->rows.items[indexes[i]].label);

		widths.name = MAX(widths.name, round_up(text_columns(label->name)));
		if (snapshot->state.by == BY_FUNCTION)
			widths.object =
				MAX(widths.object, round_up(MAX(text_columns(label->object), 6)));
	}
	widths.longest_name = widths.name;
	widths.longest_object = widths.object;
	while (widths.events < snapshot->column_count &&
	       left - GAP - event_width(snapshot, widths.events) >= LEAST_NAME_COLUMNS)
		left -= GAP + event_width(snapshot, widths.events++);
	widths.object = MIN(widths.object, MIN(WIDEST_OBJECT, left / 4));
	if (left < 2 * LEAST_NAME_COLUMNS)
		widths.object = 0;
	left -= widths.object ? widths.object + GAP : 0;
	/* The last column is the first to give way, but on a wide screen it keeps a share. */
	widths.name = MIN(widths.name, MAX(left * 3 / 5, MIN(left, 2 * LEAST_NAME_COLUMNS)));
	return widths;
}

static void draw_heading(const struct screen *screen, const struct column_widths *widths,
			 struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	const char *mark = canvas->terminal ? canvas_glyph(canvas, "▾", "v") : " ";
	char name[16] = "";

	for (size_t i = 0; grouping_names[snapshot->state.by][i]; i++)
		name[i] = (char)toupper(grouping_names[snapshot->state.by][i]);
	canvas->line_attr = ATTR_HEADING;
	canvas_format(canvas, ATTR_HEADING, "   %sSELF", screen->sorts_by_total ? " " : mark);
	canvas_cut(canvas, ATTR_HEADING, "", widths->bar ? widths->bar + 1 : 0);
	if (widths->total)
		canvas_format(canvas, ATTR_HEADING, "  %sTOTAL",
			      screen->sorts_by_total ? mark : " ");
	for (size_t column = 0; column < widths->events; column++)
		canvas_format(canvas, ATTR_HEADING, "  %*s", event_width(snapshot, column),
			      snapshot->titles.items[column]);
	canvas_text(canvas, ATTR_HEADING, "  ");
	canvas_cut(canvas, ATTR_HEADING, name, widths->name + GAP);
	if (widths->object)
		canvas_cut(canvas, ATTR_HEADING, "OBJECT", widths->object + GAP);
	if (canvas_columns_left(canvas) >= LEAST_RELATED_COLUMNS)
		canvas_text(canvas, ATTR_HEADING,
			    snapshot->state.by == BY_FUNCTION ? "CALLERS" : "HOTTEST FUNCTIONS");
	canvas_end_line(canvas);
}

/* As many as fit, each with its share of the row unless it has all of it. */
static void draw_related(const struct top_snapshot *snapshot, const struct flat_row *row,
			 struct canvas *canvas)
{
	uint64_t whole = (snapshot->state.by == BY_FUNCTION ? row->total : row->self).amount;
	const struct related_function *first = snapshot_first_related(snapshot, row->label);
	size_t most = canvas->stream ? RELATED_IN_TEXT : SIZE_MAX;
	size_t shown = 0;

	for (const struct related_function *related = first; related;
	     related = snapshot_related(snapshot, related->next)) {
		const struct label *label = &snapshot->functions.items[related->function];
		double percent = percent_of(related->weight.amount, whole);
		int columns = (int)MIN(text_columns(label->name), WIDEST_NAME_IN_TEXT);
		int room = canvas_columns_left(canvas) - (int)sizeof(" 100%");

		if (related != first && (percent < 0.5 || columns + GAP > room || shown == most))
			break;
		canvas_text(canvas, ATTR_FAINT, shown++ ? ", " : "");
		draw_name(label, label->is_guess ? ATTR_WARM : ATTR_PLAIN, MIN(columns, room),
			  canvas);
		if (related->weight.amount != whole)
			canvas_format(canvas, ATTR_FAINT, " %.0f%%", percent);
	}
}

static void draw_row(const struct top_snapshot *snapshot, const struct column_widths *widths,
		     uint32_t index, struct canvas *canvas)
{
	const struct flat_row *row = &snapshot->rows.items[index];
	const struct label *label = snapshot_row_label(snapshot, row->label);
	double self = snapshot_percent(snapshot, row->self);
	uint64_t heaviest = snapshot->rows.items[0].self.amount;

	canvas_format(canvas, row->self.samples ? attr_of_share(self) : ATTR_FAINT, " %6.2f%%",
		      self);
	if (widths->bar) {
		canvas_text(canvas, ATTR_PLAIN, " ");
		canvas_bar(canvas, self > 2.5 ? attr_of_share(self) : ATTR_FAINT,
			   percent_of(row->self.amount, heaviest) / 100, widths->bar);
	}
	if (widths->total)
		canvas_format(canvas, ATTR_PLAIN, " %6.2f%%",
			      snapshot_percent(snapshot, row->total));
	for (size_t column = 0; column < widths->events; column++)
		canvas_format(canvas, ATTR_PLAIN, "  %*s", event_width(snapshot, column),
			      snapshot->cells.items[index * snapshot->column_count + column]);
	canvas_text(canvas, ATTR_PLAIN, "  ");
	draw_name(label, attr_of_name(label), widths->name, canvas);
	canvas_text(canvas, ATTR_PLAIN, "  ");
	if (widths->object) {
		canvas_cell(canvas, attr_of_object(label), label->object, widths->object);
		canvas_text(canvas, ATTR_PLAIN, "  ");
	}
	if (canvas_columns_left(canvas) >= LEAST_RELATED_COLUMNS)
		draw_related(snapshot, row, canvas);
	canvas_end_line(canvas);
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	struct view_page *page = screen_page(screen);
	AUTO_ARRAY struct row_indexes indexes = { 0 };
	struct canvas below_heading = *canvas;

	if (screen_explain_emptiness(screen, canvas))
		return NULL;
	TRY(find_rows(screen, &indexes));
	page->selected = LABEL_NONE;
	if (!indexes.count) {
		canvas_end_line(canvas);
		canvas_format(canvas, ATTR_FAINT, "  no name contains '%s'", screen->search);
		canvas_end_line(canvas);
		return NULL;
	}
	below_heading.row += canvas_rows_left(canvas) > 1;
	page_move_cursor(page, indexes.count, &below_heading);
	if (snapshot->state.by == screen->state.by)
		page->selected = snapshot->rows.items[indexes.items[page->cursor]].label;

	const uint32_t *shown = indexes.items + page->first_shown;
	size_t count = MIN(indexes.count - page->first_shown, (size_t)page->rows);
	struct column_widths widths = choose_widths(snapshot, shown, count, canvas->extent.width);

	if (canvas->stream) {
		widths.bar = 0;
		widths.name = MIN(widths.longest_name, WIDEST_NAME_IN_TEXT);
		widths.object = MIN(widths.longest_object, WIDEST_NAME_IN_TEXT);
		widths.events = snapshot->column_count;
		canvas->extent.width = CANVAS_MAX_WIDTH;
	}
	if (below_heading.row > canvas->row)
		draw_heading(screen, &widths, canvas);
	for (size_t i = 0; i < count; i++) {
		if (page->first_shown + (long)i == page->cursor)
			canvas->line_attr = ATTR_SELECTED;
		draw_row(snapshot, &widths, shown[i], canvas);
	}
	return NULL;
}

const struct view table_view = {
	draw, NULL,
	"Enter open\tf flame\ta annotate\t/ search\tg group\tv range\tSpace pause\tm recent\te event\t"
};
