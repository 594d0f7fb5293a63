/* A function's source and disassembly, with the share of its samples that fell on each line. */
#include <inttypes.h>
#include <limits.h>

#include "tui/screen.h"

enum {
	SHARE_COLUMNS = 9,
	PLACE_COLUMNS = 8
};

/* NULL until the model has answered. */
static const struct annotation *listing_of(struct screen *screen)
{
	const struct picture *picture = screen->picture;

	return picture->wishes.listed == screen_page(screen)->subject ? picture->listing : NULL;
}

static uint64_t amount_of(const struct annotate_row *row)
{
	return row->kind == ANNOTATE_INSTRUCTION ? row->weight.amount : 0;
}

static long find_hottest(const struct annotation *listing)
{
	size_t hottest = 0;

	for (size_t i = 0; i < listing->rows.count; i++)
		if (amount_of(&listing->rows.items[i]) > amount_of(&listing->rows.items[hottest]))
			hottest = i;
	return (long)hottest;
}

/* Rows come and go as samples reach more of the code. The cursor stays with its instruction. */
static void follow_anchor(const struct annotation *listing, struct page *page)
{
	long shift = LONG_MAX;

	ARRAY_EACH(row, &listing->rows) {
		long distance = row - listing->rows.items - page->anchor_row;

		if (row->kind == ANNOTATE_INSTRUCTION && row->address == page->anchor &&
		    labs(distance) < labs(shift))
			shift = distance;
	}
	if (shift != LONG_MAX) {
		page->cursor += shift;
		page->first_shown += shift;
	}
}

static void drop_anchor(const struct annotation *listing, struct page *page)
{
	page->anchor_row = page->cursor;
	while (page->anchor_row + 1 < (long)listing->rows.count &&
	       listing->rows.items[page->anchor_row].kind != ANNOTATE_INSTRUCTION)
		page->anchor_row++;
	page->anchor = listing->rows.items[page->anchor_row].address;
}

static void draw_row(const struct annotation *listing, const struct annotate_row *row,
		     struct pen *pen)
{
	static const enum ink inks[] = {
		[ANNOTATE_FUNCTION] = INK_ACCENT,   [ANNOTATE_NOTE] = INK_WARM,
		[ANNOTATE_FILE] = INK_OBJECT,	    [ANNOTATE_SOURCE] = INK_STRONG,
		[ANNOTATE_INSTRUCTION] = INK_PLAIN,
	};
	double share = percent_of(row->weight.amount, listing->weight.amount);

	if (row->weight.samples)
		pen_format(pen, ink_of_share(share), " %6.2f%%", share);
	pen_skip_to(pen, row->kind == ANNOTATE_NOTE ? 1 : SHARE_COLUMNS);
	if (row->kind == ANNOTATE_SOURCE)
		pen_format(pen, INK_FAINT, "%*" PRIu32 "  ", PLACE_COLUMNS, row->line);
	if (row->kind == ANNOTATE_INSTRUCTION)
		pen_format(pen, INK_FAINT, "    %*" PRIx64 ":  ", PLACE_COLUMNS, row->address);
	pen_cell(pen, inks[row->kind], row->text, pen_columns_left(pen));
	pen_end_line(pen);
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	struct page *page = screen_page(screen);
	const struct annotation *listing = listing_of(screen);

	pen->wash = INK_HEADING;
	pen_format(pen, INK_HEADING, "   SHARE of %s",
		   screen->picture->functions.items[page->subject].name);
	pen_end_line(pen);
	if (!listing || !listing->rows.count) {
		pen_text(pen, INK_FAINT,
			 listing ? " no sample fell in its own code" : " reading its code");
		return NULL;
	}
	/* It opens with the hottest instruction in the middle. */
	if (!page->rows) {
		page->cursor = find_hottest(listing);
		page->first_shown = page->cursor - pen_rows_left(pen) / 2;
	} else {
		follow_anchor(listing, page);
	}
	page_settle(page, listing->rows.count, pen);
	drop_anchor(listing, page);
	for (size_t i = page->first_shown; i < listing->rows.count && pen_rows_left(pen) > 0; i++) {
		if ((long)i == page->cursor)
			pen->wash = INK_SELECTED;
		draw_row(listing, &listing->rows.items[i], pen);
	}
	return NULL;
}

static bool press(struct screen *screen, int key)
{
	struct page *page = screen_page(screen);
	const struct annotation *listing = listing_of(screen);

	for (size_t step = 1; key == 'n' && listing && step <= listing->rows.count; step++) {
		size_t row = (page->cursor + step) % listing->rows.count;

		if (amount_of(&listing->rows.items[row])) {
			page->cursor = (long)row;
			break;
		}
	}
	return key == 'n';
}

const struct view listing_view = { draw, press, "Esc back\tn next sampled\t" };
