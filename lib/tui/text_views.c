/* Views that only scroll: the keys, and what was held back from stderr. */
#include "tui/screen.h"

enum {
	KEY_COLUMNS = 17
};

static const char *const keys[][2] = {
	{ "Up Down  j k", "move; also PgUp, PgDn, Home and End" },
	{ "Enter  c", "open a function's callers and callees, or a group's functions" },
	{ "f", "flame view: the arrows move, and Enter zooms" },
	{ "a", "annotate: source and disassembly; n goes to the next sampled line" },
	{ "Esc  Backspace", "go back" },
	{ "/", "search for a function or an object" },
	{ "g  G", "group by function, object, thread, process or CPU" },
	{ "s", "sort by self or by total" },
	{ "e", "next event" },
	{ "m", "accumulate, or show recent samples only" },
	{ "Space  p", "pause; no sample is lost" },
	{ "r", "reset the view; the totals go on" },
	{ "Left Right  [ ]", "in a log, seek back or forth by a tenth" },
	{ "{ }", "in a log, go to the start or the end" },
	{ "+ -", "double or halve the speed of a replay" },
	{ "o", "output of the command and the recorder, and warnings" },
	{ "?", "these keys" },
	{ "q", "quit, and print the totals" },
};

/* The cursor is not seen: it is the first line shown. */
static void scroll(struct page *page, size_t count, const struct pen *pen)
{
	page_settle(page, MAX((long)count - pen_rows_left(pen) + 1, 1), pen);
}

static void draw_heading(const char *title, struct pen *pen)
{
	pen->wash = INK_HEADING;
	pen_text(pen, INK_HEADING, title);
	pen_end_line(pen);
}

static struct error *draw_help(struct screen *screen, struct pen *pen)
{
	struct page *page = screen_page(screen);

	draw_heading(" KEYS", pen);
	scroll(page, COUNT_OF(keys), pen);
	for (size_t i = page->cursor; i < COUNT_OF(keys); i++) {
		pen_text(pen, INK_PLAIN, " ");
		pen_cut(pen, INK_ACCENT, keys[i][0], MIN(KEY_COLUMNS, pen->extent.width / 2));
		pen_text(pen, INK_PLAIN, keys[i][1]);
		pen_end_line(pen);
	}
	return NULL;
}

static struct error *draw_output(struct screen *screen, struct pen *pen)
{
	struct page *page = screen_page(screen);
	uint64_t count = transcript_count(screen->transcript);
	uint64_t first = count > TRANSCRIPT_LINES ? count - TRANSCRIPT_LINES : 0;

	draw_heading(" OUTPUT", pen);
	/* It keeps to the newest line until the user scrolls away from there. */
	if (!page->has_moved && !page->move)
		page->cursor = TRANSCRIPT_LINES;
	scroll(page, count - first, pen);
	page->has_moved = first + page->cursor + page->rows < count;
	if (!count)
		pen_text(pen, INK_FAINT, " nothing so far");
	for (uint64_t line = first + page->cursor; line < count && pen_rows_left(pen) > 0; line++) {
		pen_cell(pen, INK_PLAIN, transcript_line(screen->transcript, line).text,
			 pen_columns_left(pen));
		pen_end_line(pen);
	}
	return NULL;
}

const struct view help_view = { draw_help, NULL, "Esc back\t" };
const struct view output_view = { draw_output, NULL, "Esc back\t" };
