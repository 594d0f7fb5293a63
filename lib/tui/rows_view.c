/* The table: a row for each function, object, thread, process or CPU. */
#include <ctype.h>

#include "tui/screen.h"

enum {
	SHARE_COLUMNS = 8,
	BAR_COLUMNS = 8,
	LEAST_COLUMNS_FOR_BAR = 100,
	LEAST_COLUMNS_FOR_TOTAL = 36,
	LEAST_NAME_COLUMNS = 14,
	LEAST_LINK_COLUMNS = 12,
	WIDEST_OBJECT = 22,
	LEAST_EVENT_COLUMNS = 8,
	LINKS_IN_TEXT = 3,
	GAP = 2,
};

struct places {
	ARRAY_MEMBERS(uint32_t);
};

/* The widths of the columns; 0 for one that there is no room for. */
struct grid {
	int bar;
	int total;
	int name;
	int object;
	size_t events; /* how many of the group's columns */
};

static struct error *find_rows(struct screen *screen, struct places *places)
{
	const struct picture *picture = screen->picture;
	struct page *page = screen_page(screen);

	if (!page->has_moved)
		page->cursor = 0;
	for (size_t i = 0; i < picture->rows.count; i++) {
		uint32_t place = screen->sorts_by_total ? picture->by_total.items[i] : i;
		uint32_t label = picture->rows.items[place].label;

		if (!screen_finds(screen, picture_row_label(picture, label)))
			continue;
		if (page->has_moved && label == page->picked)
			page->cursor = (long)places->count;
		TRY(ARRAY_PUSH(places, place));
	}
	return NULL;
}

static int event_width(const struct picture *picture, size_t column)
{
	return MAX((int)text_columns(picture->titles.items[column]), LEAST_EVENT_COLUMNS);
}

/* Widths go in steps, so that the columns seldom jump as names come and go. */
static int round_up(size_t columns)
{
	return (int)(MIN(columns, (size_t)PEN_WIDEST) + 3) / 4 * 4;
}

static struct grid plan_grid(const struct picture *picture, const uint32_t *places, size_t count,
			     int width)
{
	struct grid grid = {
		.bar = width >= LEAST_COLUMNS_FOR_BAR && !picture->column_count ? BAR_COLUMNS : 0,
		.total = width >= LEAST_COLUMNS_FOR_TOTAL ? SHARE_COLUMNS : 0,
		.name = LEAST_NAME_COLUMNS,
	};
	int left = width - SHARE_COLUMNS - (grid.bar ? grid.bar + 1 : 0) - grid.total - GAP;

	for (size_t i = 0; i < count; i++) {
		const struct label *label =
			picture_row_label(picture, picture->rows.items[places[i]].label);

		grid.name = MAX(grid.name, round_up(text_columns(label->name)));
		if (picture->wishes.by == BY_FUNCTION)
			grid.object =
				MAX(grid.object, round_up(MAX(text_columns(label->object), 6)));
	}
	while (grid.events < picture->column_count &&
	       left - GAP - event_width(picture, grid.events) >= LEAST_NAME_COLUMNS)
		left -= GAP + event_width(picture, grid.events++);
	grid.object = MIN(grid.object, MIN(WIDEST_OBJECT, left / 4));
	if (left < 2 * LEAST_NAME_COLUMNS)
		grid.object = 0;
	left -= grid.object ? grid.object + GAP : 0;
	/* The last column is the first to give way, but on a wide screen it keeps a share. */
	grid.name = MIN(grid.name, MAX(left * 3 / 5, MIN(left, 2 * LEAST_NAME_COLUMNS)));
	return grid;
}

static void draw_heading(const struct screen *screen, const struct grid *grid, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	const char *mark = pen->terminal ? pen_glyph(pen, "▾", "v") : " ";
	char name[16] = "";

	for (size_t i = 0; grouping_names[picture->wishes.by][i]; i++)
		name[i] = (char)toupper(grouping_names[picture->wishes.by][i]);
	pen->wash = INK_HEADING;
	pen_format(pen, INK_HEADING, "   %sSELF", screen->sorts_by_total ? " " : mark);
	pen_cut(pen, INK_HEADING, "", grid->bar ? grid->bar + 1 : 0);
	if (grid->total)
		pen_format(pen, INK_HEADING, "  %sTOTAL", screen->sorts_by_total ? mark : " ");
	for (size_t column = 0; column < grid->events; column++)
		pen_format(pen, INK_HEADING, "  %*s", event_width(picture, column),
			   picture->titles.items[column]);
	pen_text(pen, INK_HEADING, "  ");
	pen_cut(pen, INK_HEADING, name, grid->name + GAP);
	if (grid->object)
		pen_cut(pen, INK_HEADING, "OBJECT", grid->object + GAP);
	if (pen_columns_left(pen) >= LEAST_LINK_COLUMNS)
		pen_text(pen, INK_HEADING,
			 picture->wishes.by == BY_FUNCTION ? "CALLERS" : "HOTTEST FUNCTIONS");
	pen_end_line(pen);
}

/* As many as fit, each with its share of the row unless it has all of it. */
static void draw_links(const struct picture *picture, const struct flat_row *row, struct pen *pen)
{
	uint64_t whole = (picture->wishes.by == BY_FUNCTION ? row->total : row->self).amount;
	const struct link *first = picture_links(picture, row->label);
	size_t most = pen->stream ? LINKS_IN_TEXT : SIZE_MAX;
	size_t shown = 0;

	for (const struct link *link = first; link; link = picture_link(picture, link->next)) {
		const char *name = picture->functions.items[link->function].name;
		double percent = percent_of(link->weight.amount, whole);
		int columns = (int)text_columns(name);
		int room = pen_columns_left(pen) - (int)sizeof(" 100%");

		if (link != first && (percent < 0.5 || columns + GAP > room || shown == most))
			break;
		pen_text(pen, INK_FAINT, shown++ ? ", " : "");
		pen_cell(pen, INK_PLAIN, name, MIN(columns, room));
		if (link->weight.amount != whole)
			pen_format(pen, INK_FAINT, " %.0f%%", percent);
	}
}

static void draw_row(const struct picture *picture, const struct grid *grid, uint32_t place,
		     struct pen *pen)
{
	const struct flat_row *row = &picture->rows.items[place];
	const struct label *label = picture_row_label(picture, row->label);
	double self = picture_percent(picture, row->self);
	uint64_t heaviest = picture->rows.items[0].self.amount;

	pen_format(pen, row->self.samples ? ink_of_share(self) : INK_FAINT, " %6.2f%%", self);
	if (grid->bar) {
		pen_text(pen, INK_PLAIN, " ");
		pen_bar(pen, self > 2.5 ? ink_of_share(self) : INK_FAINT,
			percent_of(row->self.amount, heaviest) / 100, grid->bar);
	}
	if (grid->total)
		pen_format(pen, INK_PLAIN, " %6.2f%%", picture_percent(picture, row->total));
	for (size_t column = 0; column < grid->events; column++)
		pen_format(pen, INK_PLAIN, "  %*s", event_width(picture, column),
			   picture->cells.items[place * picture->column_count + column]);
	pen_text(pen, INK_PLAIN, "  ");
	pen_cell(pen, label->is_unresolved ? INK_FAINT : INK_STRONG, label->name, grid->name);
	pen_text(pen, INK_PLAIN, "  ");
	if (grid->object) {
		pen_cell(pen, ink_of_object(label), label->object, grid->object);
		pen_text(pen, INK_PLAIN, "  ");
	}
	if (pen_columns_left(pen) >= LEAST_LINK_COLUMNS)
		draw_links(picture, row, pen);
	pen_end_line(pen);
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	struct page *page = screen_page(screen);
	AUTO_ARRAY struct places places = { 0 };
	struct pen below_heading = *pen;

	if (screen_explain_emptiness(screen, pen))
		return NULL;
	TRY(find_rows(screen, &places));
	page->picked = LABEL_NONE;
	if (!places.count) {
		pen_end_line(pen);
		pen_format(pen, INK_FAINT, "  no name holds '%s'", screen->search);
		pen_end_line(pen);
		return NULL;
	}
	below_heading.row += pen_rows_left(pen) > 1;
	page_settle(page, places.count, &below_heading);
	if (picture->wishes.by == screen->wishes.by)
		page->picked = picture->rows.items[places.items[page->cursor]].label;

	const uint32_t *shown = places.items + page->first_shown;
	size_t count = MIN(places.count - page->first_shown, (size_t)page->rows);
	struct grid grid = plan_grid(picture, shown, count, pen->extent.width);

	if (pen->stream) {
		grid.bar = 0;
		grid.events = picture->column_count;
		pen->extent.width = PEN_WIDEST;
	}
	if (below_heading.row > pen->row)
		draw_heading(screen, &grid, pen);
	for (size_t i = 0; i < count; i++) {
		if (page->first_shown + (long)i == page->cursor)
			pen->wash = INK_SELECTED;
		draw_row(picture, &grid, shown[i], pen);
	}
	return NULL;
}

const struct view rows_view = {
	draw, NULL,
	"Enter open\tf flame\ta annotate\t/ search\tg group\tSpace pause\tm recent\te event\t"
};
