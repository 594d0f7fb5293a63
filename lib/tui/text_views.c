/*
 * Views that only scroll: the keys, and the output that was held back while top has the terminal.
 */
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
	{ "g  G", "group by function, object, thread, process, CPU or command" },
	{ "s", "sort by self or by total" },
	{ "e", "next event" },
	{ "m", "accumulate, or show recent samples only" },
	{ "v", "select a range of the chart: Left and Right move it, + and - resize it" },
	{ "Space  p", "pause; no sample is lost" },
	{ "r", "reset the view; the totals go on" },
	{ "Left Right  [ ]", "in a log, seek back or forth by a tenth" },
	{ "{ }", "in a log, go to the start or the end" },
	{ "+ -", "double or halve the speed of a replay" },
	{ "o", "output of the command and the recorder, and warnings" },
	{ "?", "these keys" },
	{ "q", "quit, and print the totals" },
};

/* These views show no cursor: it stands for the first line on the screen. */
static void scroll(struct view_page *page, size_t count, const struct canvas *canvas)
{
	page_move_cursor(page, MAX((long)count - canvas_rows_left(canvas) + 1, 1), canvas);
}

static void draw_heading(const char *title, struct canvas *canvas)
{
	canvas->line_attr = ATTR_HEADING;
	canvas_text(canvas, ATTR_HEADING, title);
	canvas_end_line(canvas);
}

static struct error *draw_help(struct screen *screen, struct canvas *canvas)
{
	struct view_page *page = screen_page(screen);

	draw_heading(" KEYS", canvas);
	scroll(page, COUNT_OF(keys), canvas);
	for (size_t i = page->cursor; i < COUNT_OF(keys); i++) {
		canvas_text(canvas, ATTR_PLAIN, " ");
		canvas_cut(canvas, ATTR_ACCENT, keys[i][0],
			   MIN(KEY_COLUMNS, canvas->extent.width / 2));
		canvas_text(canvas, ATTR_PLAIN, keys[i][1]);
		canvas_end_line(canvas);
	}
	return NULL;
}

static struct error *draw_output(struct screen *screen, struct canvas *canvas)
{
	struct view_page *page = screen_page(screen);
	uint64_t count = transcript_count(screen->transcript);
	uint64_t first = count > TRANSCRIPT_LINES ? count - TRANSCRIPT_LINES : 0;

	draw_heading(" OUTPUT", canvas);
	/* It follows the newest line until the user scrolls up. */
	if (!page->has_moved && !page->move)
		page->cursor = TRANSCRIPT_LINES;
	scroll(page, count - first, canvas);
	page->has_moved = first + page->cursor + page->rows < count;
	if (!count)
		canvas_text(canvas, ATTR_FAINT, " nothing so far");
	for (uint64_t line = first + page->cursor; line < count && canvas_rows_left(canvas) > 0;
	     line++) {
		canvas_cell(canvas, ATTR_PLAIN, transcript_line(screen->transcript, line).text,
			    canvas_columns_left(canvas));
		canvas_end_line(canvas);
	}
	return NULL;
}

const struct view help_view = { draw_help, NULL, "Esc back\t" };
const struct view output_view = { draw_output, NULL, "Esc back\t" };
