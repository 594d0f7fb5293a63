/* pmcprof top's own layout: a header, the open view, and a line of keys. */
#include <string.h>

#include "tui/screen.h"

enum {
	LEAST_ROWS_FOR_FOOTER = 6,
	LEAST_ROWS_FOR_OUTPUT = 12,
	ALL_THE_WAY = 1 << 28,
	ALL_TENTHS = 10,
};

static void start(struct screen *screen)
{
	screen->wishes.by = screen->options->by;
	screen->wishes.shows_recent = screen->options->shows_recent;
	screen_open(screen, &rows_view, LABEL_NONE);
}

static void draw_hints(struct pen *pen, const char *hints)
{
	for (int length; (length = (int)strcspn(hints, "\t")); hints += length + 1) {
		int key_length = (int)strcspn(hints, " ");

		if (length + 2 > pen_columns_left(pen) + 1)
			return;
		pen_format(pen, INK_ACCENT, " %.*s", key_length, hints);
		pen_format(pen, INK_FAINT, "%.*s ", length - key_length, hints + key_length);
	}
}

static void draw_footer(struct screen *screen, struct pen *pen)
{
	if (screen->is_typing) {
		pen_text(pen, INK_ACCENT, " search: ");
		pen_text(pen, INK_STRONG, screen->search);
		pen_text(pen, INK_SELECTED, " ");
		return;
	}
	draw_hints(pen, "? help\tq quit\t");
	draw_hints(pen, screen_page(screen)->view->hints);
	if (screen->progress.can_seek)
		draw_hints(pen, "[] seek\t+- speed\t");
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	const struct view *view = screen_page(screen)->view;
	int height = pen->extent.height;
	uint64_t lines = transcript_count(screen->transcript);
	bool has_footer = pen->terminal && (height >= LEAST_ROWS_FOR_FOOTER || screen->is_typing);
	bool has_output = lines && height >= LEAST_ROWS_FOR_OUTPUT && view != &output_view;

	header_draw(screen, pen);
	pen->extent.height -= has_footer + has_output;
	TRY(view->draw(screen, pen));
	pen->row = pen->extent.height;
	pen->column = 0;
	pen->extent.height = height;
	if (has_output) {
		draw_hints(pen, "o output:\t");
		pen_cell(pen, INK_PLAIN, transcript_line(screen->transcript, lines - 1).text,
			 pen_columns_left(pen));
		pen_end_line(pen);
	}
	if (has_footer)
		draw_footer(screen, pen);
	return NULL;
}

static bool type(struct screen *screen, int key)
{
	char *search = screen->search;
	size_t length = strlen(search);

	if (key == PRESS_ENTER || key == PRESS_ESCAPE)
		screen->is_typing = false;
	if (key == PRESS_ESCAPE || key == CONTROL('u'))
		length = 0;
	else if (key == PRESS_BACKSPACE)
		while (length && (search[--length] & 0xc0) == 0x80)
			;
	else if (key >= ' ' && key <= UINT8_MAX && length < SCREEN_LONGEST_SEARCH)
		search[length++] = (char)key;
	search[length] = '\0';
	return key <= UINT8_MAX;
}

static long rows_to_move(const struct page *page, int key)
{
	switch (key) {
	case PRESS_UP:
		return -1;
	case PRESS_DOWN:
		return 1;
	case PRESS_PAGE_UP:
		return -page->rows;
	case PRESS_PAGE_DOWN:
		return page->rows;
	case PRESS_HOME:
		return -ALL_THE_WAY;
	case PRESS_END:
		return ALL_THE_WAY;
	default:
		return 0;
	}
}

static void regroup(struct screen *screen, enum grouping by)
{
	bool was_flame = screen_page(screen)->view == &flame_view;

	screen->wishes.by = by;
	screen->page_count = 0;
	screen->flame.depth = screen->flame.zoomed_depth = 0;
	screen_open(screen, &rows_view, LABEL_NONE);
	if (was_flame)
		screen_open(screen, &flame_view, LABEL_NONE);
}

static enum grouping next_grouping(const struct wishes *wishes, int step)
{
	enum grouping by = wishes->by;

	do
		by = (by + GROUPINGS + step) % GROUPINGS;
	while (by == BY_LINE || !sums_can_combine(by, wishes->focus.by));
	return by;
}

static void go_back(struct screen *screen)
{
	enum grouping focus = screen->wishes.focus.by;

	if (screen->page_count > 1) {
		screen->page_count--;
	} else if (*screen->search) {
		*screen->search = '\0';
	} else if (focus != BY_FUNCTION) {
		screen->wishes.focus = (struct focus){ BY_FUNCTION };
		regroup(screen, focus);
	}
}

static void toggle_view(struct screen *screen, const struct view *view)
{
	if (screen_page(screen)->view == view)
		screen->page_count--;
	else
		screen_open(screen, view, LABEL_NONE);
}

static void open_picked(struct screen *screen, const struct view *view)
{
	const struct page *page = screen_page(screen);
	const struct picture *picture = screen->picture;
	uint32_t picked = page->picked;

	if (picked == LABEL_NONE || picture->wishes.by != screen->wishes.by)
		return;
	if (page->view == &rows_view && picture->wishes.by != BY_FUNCTION) {
		screen->wishes.focus = (struct focus){ picture->wishes.by, picked };
		*screen->search = '\0';
		regroup(screen, BY_FUNCTION);
	} else if (picture->functions.items[picked].kind == BY_FUNCTION) {
		if (view == &calls_view && picture->wishes.by != BY_FUNCTION)
			regroup(screen, BY_FUNCTION);
		screen_open(screen, view, picked);
	}
}

static void press_for_time(struct screen *screen, int key)
{
	struct orders *orders = &screen->orders;

	if (key == ' ' || key == 'p')
		screen->is_paused = !screen->is_paused;
	orders->resets = key == 'r';
	orders->speed_doublings = (key == '+' || key == '=') - (key == '-');
	orders->seeks_tenths = (key == ']' || key == PRESS_RIGHT) -
			       (key == '[' || key == PRESS_LEFT) +
			       ALL_TENTHS * ((key == '}') - (key == '{'));
}

static void press_anywhere(struct screen *screen, int key)
{
	struct wishes *wishes = &screen->wishes;

	switch (key) {
	case 'q':
		screen->must_leave = true;
		break;
	case '?':
		toggle_view(screen, &help_view);
		break;
	case 'f':
		toggle_view(screen, &flame_view);
		break;
	case 'o':
		toggle_view(screen, &output_view);
		break;
	case PRESS_ENTER:
	case 'c':
		open_picked(screen, &calls_view);
		break;
	case 'a':
		open_picked(screen, &listing_view);
		break;
	case PRESS_ESCAPE:
	case PRESS_BACKSPACE:
		go_back(screen);
		break;
	case '/':
		screen->is_typing = true;
		*screen->search = '\0';
		break;
	case 'g':
	case 'G':
		regroup(screen, next_grouping(wishes, key == 'g' ? 1 : -1));
		break;
	case 's':
		screen->sorts_by_total = !screen->sorts_by_total;
		break;
	case 'm':
		wishes->shows_recent = !wishes->shows_recent;
		break;
	case 'e':
		screen_next_event(screen);
		break;
	default:
		press_for_time(screen, key);
	}
}

static int as_arrow(int key)
{
	return key == 'h'   ? PRESS_LEFT
	       : key == 'j' ? PRESS_DOWN
	       : key == 'k' ? PRESS_UP
	       : key == 'l' ? PRESS_RIGHT
			    : key;
}

static void obey(struct screen *screen, int key)
{
	struct page *page = screen_page(screen);

	if (screen->is_typing && type(screen, key))
		return;
	key = as_arrow(key);
	if (page->view->press && page->view->press(screen, key))
		return;
	page->move = rows_to_move(page, key);
	if (page->move)
		page->has_moved = key != PRESS_HOME;
	else
		press_anywhere(screen, key);
}

static void press(struct screen *screen, int key)
{
	obey(screen, key);

	const struct page *page = screen_page(screen);

	screen->wishes.listed = page->view == &listing_view ? page->subject : LABEL_NONE;
}

const struct layout native_layout = { start,	    draw,	  press,
				      .width = 120, .height = 34, .separator = "" };
