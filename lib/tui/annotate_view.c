/* A function's source and disassembly, with the share of its samples that fell on each line. */
#include <inttypes.h>
#include <limits.h>

#include "tui/screen.h"

enum {
	SHARE_COLUMNS = 9,
	PLACE_COLUMNS = 8
};

/* NULL until the model has answered. */
static const struct annotation *annotation_of(struct screen *screen)
{
	const struct top_snapshot *snapshot = screen->snapshot;

	return snapshot->state.annotated == screen_page(screen)->subject ? snapshot->annotation
									 : NULL;
}

static uint64_t amount_of(const struct annotate_row *row)
{
	return annotate_row_is_code(row) ? row->weight.amount : 0;
}

static long find_hottest(const struct annotation *annotation)
{
	size_t hottest = 0;

	for (size_t i = 0; i < annotation->rows.count; i++)
		if (amount_of(&annotation->rows.items[i]) >
		    amount_of(&annotation->rows.items[hottest]))
			hottest = i;
	return (long)hottest;
}

/* Rows come and go as samples reach more of the code. The cursor stays with its instruction. */
static void follow_anchor(const struct annotation *annotation, struct view_page *page)
{
	long shift = LONG_MAX;

	ARRAY_EACH(row, &annotation->rows) {
		long distance = row - annotation->rows.items - page->anchor_row;

		if (annotate_row_is_code(row) && row->address == page->anchor &&
		    labs(distance) < labs(shift))
			shift = distance;
	}
	if (shift != LONG_MAX) {
		page->cursor += shift;
		page->first_shown += shift;
	}
}

static void set_anchor(const struct annotation *annotation, struct view_page *page)
{
	page->anchor_row = page->cursor;
	while (page->anchor_row + 1 < (long)annotation->rows.count &&
	       !annotate_row_is_code(&annotation->rows.items[page->anchor_row]))
		page->anchor_row++;
	page->anchor = annotation->rows.items[page->anchor_row].address;
}

static void draw_row(const struct annotation *annotation, const struct annotate_row *row,
		     struct canvas *canvas)
{
	static const enum text_attr attrs[] = {
		[ANNOTATE_FUNCTION] = ATTR_ACCENT,   [ANNOTATE_NOTE] = ATTR_WARM,
		[ANNOTATE_FILE] = ATTR_OBJECT,	     [ANNOTATE_SOURCE] = ATTR_STRONG,
		[ANNOTATE_INSTRUCTION] = ATTR_PLAIN,
	};
	double share = percent_of(row->weight.amount, annotation->weight.amount);

	if (row->weight.samples)
		canvas_format(canvas, attr_of_share(share), " %6.2f%%", share);
	canvas_skip_to(canvas, row->kind == ANNOTATE_NOTE ? 1 : SHARE_COLUMNS);
	if (row->kind == ANNOTATE_SOURCE)
		canvas_format(canvas, ATTR_FAINT, "%*" PRIu32 "  ", PLACE_COLUMNS, row->line);
	if (row->kind == ANNOTATE_INSTRUCTION)
		canvas_format(canvas, ATTR_FAINT, "    %*" PRIx64 ":  ", PLACE_COLUMNS,
			      row->address);
	canvas_cell(canvas, attrs[row->kind], row->text, canvas_columns_left(canvas));
	canvas_end_line(canvas);
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	struct view_page *page = screen_page(screen);
	const struct annotation *annotation = annotation_of(screen);

	canvas->line_attr = ATTR_HEADING;
	canvas_format(canvas, ATTR_HEADING, "   SHARE of %s",
		      screen->snapshot->functions.items[page->subject].name);
	canvas_end_line(canvas);
	if (!annotation || !annotation->rows.count) {
		canvas_text(canvas, ATTR_FAINT,
			    annotation ? " no sample fell in its own code" : " reading its code");
		return NULL;
	}
	/* It opens with the hottest instruction in the middle. */
	if (!page->rows) {
		page->cursor = find_hottest(annotation);
		page->first_shown = page->cursor - canvas_rows_left(canvas) / 2;
	} else {
		follow_anchor(annotation, page);
	}
	page_move_cursor(page, annotation->rows.count, canvas);
	set_anchor(annotation, page);
	for (size_t i = page->first_shown;
	     i < annotation->rows.count && canvas_rows_left(canvas) > 0; i++) {
		if ((long)i == page->cursor)
			canvas->line_attr = ATTR_SELECTED;
		draw_row(annotation, &annotation->rows.items[i], canvas);
	}
	return NULL;
}

static bool handle_key(struct screen *screen, int key)
{
	struct view_page *page = screen_page(screen);
	const struct annotation *annotation = annotation_of(screen);

	for (size_t step = 1; key == 'n' && annotation && step <= annotation->rows.count; step++) {
		size_t row = (page->cursor + step) % annotation->rows.count;

		if (amount_of(&annotation->rows.items[row])) {
			page->cursor = (long)row;
			break;
		}
	}
	return key == 'n';
}

const struct view annotate_view = { draw, handle_key, "Esc back\tn next sampled\t" };
