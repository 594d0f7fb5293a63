/* One function between its callers and its callees. */
#include "tui/screen.h"

enum {
	RELATION_COLUMNS = 11,
	BAR_COLUMNS = 10,
	LEAST_COLUMNS_FOR_BAR = 70,
};

struct relative {
	uint32_t label;
	bool is_callee;
	struct weight weight;
};

struct relatives {
	ARRAY_MEMBERS(struct relative);
};

static struct error *find_relatives(const struct picture *picture, uint32_t subject,
				    struct relatives *relatives)
{
	ARRAY_EACH(call, &picture->calls)
		if (call->callee == subject)
			TRY(ARRAY_PUSH(relatives,
				       (struct relative){ call->caller, false, call->weight }));
	ARRAY_EACH(call, &picture->calls)
		if (call->caller == subject)
			TRY(ARRAY_PUSH(relatives,
				       (struct relative){ call->callee, true, call->weight }));
	return NULL;
}

static struct flat_row find_row(const struct picture *picture, uint32_t label)
{
	ARRAY_EACH(row, &picture->rows)
		if (row->label == label)
			return *row;
	return (struct flat_row){ label };
}

static void draw_subject(const struct picture *picture, struct flat_row row, struct pen *pen)
{
	pen_text(pen, INK_PLAIN, " ");
	draw_function(&picture->functions.items[row.label], pen);
	pen_format(pen, INK_PLAIN, "  self %.2f%%  total %.2f%%",
		   picture_percent(picture, row.self), picture_percent(picture, row.total));
	pen_end_line(pen);
}

static void draw_relative(const struct picture *picture, const struct relative *relative,
			  struct weight subject, int bar, struct pen *pen)
{
	double share = percent_of(relative->weight.amount, subject.amount);

	pen_skip_to(pen, RELATION_COLUMNS);
	pen_format(pen, ink_of_share(share), "%6.1f%% ", share);
	pen_bar(pen, ink_of_share(share), share / 100, bar);
	pen_format(pen, INK_PLAIN, " %6.2f%%  ", picture_percent(picture, relative->weight));
	draw_function(&picture->functions.items[relative->label], pen);
	pen_end_line(pen);
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	struct page *page = screen_page(screen);
	int bar = pen->extent.width >= LEAST_COLUMNS_FOR_BAR ? BAR_COLUMNS : 0;
	AUTO_ARRAY struct relatives relatives = { 0 };

	if (screen_explain_emptiness(screen, pen) || picture->wishes.by != BY_FUNCTION)
		return NULL;

	struct flat_row subject = find_row(picture, page->subject);

	TRY(find_relatives(picture, page->subject, &relatives));
	draw_subject(picture, subject, pen);
	pen->wash = INK_HEADING;
	pen_format(pen, INK_HEADING, "%*s  SHARE %*s  OF ALL  FUNCTION", RELATION_COLUMNS, "", bar,
		   "");
	pen_end_line(pen);

	ARRAY_EACH(relative, &relatives)
		if (page->has_moved && relative->label == page->picked &&
		    relative->is_callee == page->picked_is_callee)
			page->cursor = relative - relatives.items;
	page->picked = LABEL_NONE;
	if (!relatives.count)
		return NULL;
	page_settle(page, relatives.count, pen);
	for (long i = page->first_shown; i < (long)relatives.count && pen_rows_left(pen) > 0; i++) {
		const struct relative *relative = &relatives.items[i];

		if (i == page->cursor) {
			pen->wash = INK_SELECTED;
			page->picked = relative->label;
			page->picked_is_callee = relative->is_callee;
		}
		if (i == page->first_shown || relative->is_callee != relative[-1].is_callee)
			pen_text(pen, INK_ACCENT, relative->is_callee ? " calls" : " called by");
		draw_relative(picture, relative, subject.total, bar, pen);
	}
	return NULL;
}

/* Here it is the page's own function that one wants to read. */
static bool press(struct screen *screen, int key)
{
	if (key == 'a')
		screen_open(screen, &listing_view, screen_page(screen)->subject);
	return key == 'a';
}

const struct view calls_view = { draw, press, "Esc back\tEnter open\ta annotate\tf flame\t" };
