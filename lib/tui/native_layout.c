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
	screen->state.by = screen->options->by;
	screen->state.shows_recent = screen->options->shows_recent;
	screen->sorts_by_total = screen->options->order == SORT_TOTAL;
	screen_open(screen, &table_view, LABEL_NONE);
	if (screen->options->function) {
		screen_open(screen, &calls_view, SUBJECT_NAMED);
		screen->state.subject = SUBJECT_NAMED;
	}
}

static void draw_hints(struct canvas *canvas, const char *hints)
{
	for (int length; (length = (int)strcspn(hints, "\t")); hints += length + 1) {
		int key_length = (int)strcspn(hints, " ");

		if (length + 2 > canvas_columns_left(canvas) + 1)
			return;
		canvas_format(canvas, ATTR_ACCENT, " %.*s", key_length, hints);
		canvas_format(canvas, ATTR_FAINT, "%.*s ", length - key_length, hints + key_length);
	}
}

static void draw_footer(struct screen *screen, struct canvas *canvas)
{
	if (screen->is_typing) {
		canvas_text(canvas, ATTR_ACCENT, " search: ");
		canvas_text(canvas, ATTR_STRONG, screen->search);
		canvas_text(canvas, ATTR_SELECTED, " ");
		return;
	}
	if (screen->is_choosing_range) {
		draw_hints(canvas, "Left/Right move\t+- widen, narrow\tEnter keep\tEsc all time\t");
		return;
	}
	draw_hints(canvas, "? help\tq quit\t");
	draw_hints(canvas, screen_page(screen)->view->hints);
	if (screen->progress.can_seek)
		draw_hints(canvas, "[] seek\t+- speed\t");
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	const struct view *view = screen_page(screen)->view;
	int height = canvas->extent.height;
	uint64_t lines = transcript_count(screen->transcript);
	bool has_footer =
		canvas->terminal && (height >= LEAST_ROWS_FOR_FOOTER || screen->is_typing);
	bool has_output = lines && height >= LEAST_ROWS_FOR_OUTPUT && view != &output_view;

	header_draw(screen, canvas);
	canvas->extent.height -= has_footer + has_output;
	TRY(view->draw(screen, canvas));
	canvas->row = canvas->extent.height;
	canvas->column = 0;
	canvas->extent.height = height;
	if (has_output) {
		draw_hints(canvas, "o output:\t");
		canvas_cell(canvas, ATTR_PLAIN, transcript_line(screen->transcript, lines - 1).text,
			    canvas_columns_left(canvas));
		canvas_end_line(canvas);
	}
	if (has_footer)
		draw_footer(screen, canvas);
	return NULL;
}

static bool edit_search(struct screen *screen, int key)
{
	char *search = screen->search;
	size_t length = strlen(search);

	if (key == KEYCODE_ENTER || key == KEYCODE_ESCAPE)
		screen->is_typing = false;
	if (key == KEYCODE_ESCAPE || key == CONTROL('u'))
		length = 0;
	else if (key == KEYCODE_BACKSPACE)
		while (length && (search[--length] & 0xc0) == 0x80)
			;
	else if (key >= ' ' && key <= UINT8_MAX && length < SCREEN_LONGEST_SEARCH)
		search[length++] = (char)key;
	search[length] = '\0';
	return key <= UINT8_MAX;
}

static long rows_to_move(const struct view_page *page, int key)
{
	switch (key) {
	case KEYCODE_UP:
		return -1;
	case KEYCODE_DOWN:
		return 1;
	case KEYCODE_PAGE_UP:
		return -page->rows;
	case KEYCODE_PAGE_DOWN:
		return page->rows;
	case KEYCODE_HOME:
		return -ALL_THE_WAY;
	case KEYCODE_END:
		return ALL_THE_WAY;
	default:
		return 0;
	}
}

static void regroup(struct screen *screen, enum grouping by)
{
	bool was_flame = screen_page(screen)->view == &flame_view;

	screen->state.by = by;
	screen->page_count = 0;
	screen->flame.depth = screen->flame.zoomed_depth = 0;
	screen_open(screen, &table_view, LABEL_NONE);
	if (was_flame)
		screen_open(screen, &flame_view, LABEL_NONE);
}

static enum grouping next_grouping(const struct view_state *state, int step)
{
	enum grouping by = state->by;

	do
		by = (by + GROUPINGS + step) % GROUPINGS;
	while (by == BY_LINE || by == BY_ADDRESS ||
	       !stack_counts_can_combine(by, state->drill_down.by));
	return by;
}

static void go_back(struct screen *screen)
{
	enum grouping drill_down = screen->state.drill_down.by;

	if (screen->page_count > 1) {
		screen->page_count--;
	} else if (*screen->search) {
		*screen->search = '\0';
	} else if (screen->state.range.until_ns) {
		screen->state.range = (struct time_range){ 0 };
	} else if (drill_down != BY_FUNCTION) {
		screen->state.drill_down = (struct drill_down){ BY_FUNCTION };
		regroup(screen, drill_down);
	}
}

static void toggle_view(struct screen *screen, const struct view *view)
{
	if (screen_page(screen)->view == view)
		screen->page_count--;
	else
		screen_open(screen, view, LABEL_NONE);
}

static void open_selected(struct screen *screen, const struct view *view)
{
	const struct view_page *page = screen_page(screen);
	const struct top_snapshot *snapshot = screen->snapshot;
	uint32_t selected = page->selected;

	if (selected == LABEL_NONE || snapshot->state.by != screen->state.by)
		return;
	if (page->view == &table_view && snapshot->state.by != BY_FUNCTION) {
		screen->state.drill_down = (struct drill_down){ snapshot->state.by, selected };
		*screen->search = '\0';
		regroup(screen, BY_FUNCTION);
	} else if (snapshot->functions.items[selected].kind == BY_FUNCTION) {
		if (view == &calls_view && snapshot->state.by != BY_FUNCTION)
			regroup(screen, BY_FUNCTION);
		screen_open(screen, view, selected);
	}
}

static void handle_replay_key(struct screen *screen, int key)
{
	struct player_commands *commands = &screen->commands;

	if (key == ' ' || key == 'p')
		screen->is_paused = !screen->is_paused;
	commands->resets = key == 'r';
	commands->speed_doublings = (key == '+' || key == '=') - (key == '-');
	commands->seeks_tenths = (key == ']' || key == KEYCODE_RIGHT) -
				 (key == '[' || key == KEYCODE_LEFT) +
				 ALL_TENTHS * ((key == '}') - (key == '{'));
}

static void handle_global_key(struct screen *screen, int key)
{
	struct view_state *state = &screen->state;

	switch (key) {
	case 'q':
		screen->must_quit = true;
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
	case KEYCODE_ENTER:
	case 'c':
		open_selected(screen, &calls_view);
		break;
	case 'a':
		open_selected(screen, &annotate_view);
		break;
	case KEYCODE_ESCAPE:
	case KEYCODE_BACKSPACE:
		go_back(screen);
		break;
	case '/':
		screen->is_typing = true;
		*screen->search = '\0';
		break;
	case 'g':
	case 'G':
		regroup(screen, next_grouping(state, key == 'g' ? 1 : -1));
		break;
	case 's':
		screen->sorts_by_total = !screen->sorts_by_total;
		break;
	case 'm':
		state->shows_recent = !state->shows_recent;
		state->range = (struct time_range){ 0 };
		screen->is_choosing_range = false;
		break;
	case 'e':
		screen_next_event(screen);
		break;
	default:
		handle_replay_key(screen, key);
	}
}

static int as_arrow(int key)
{
	return key == 'h'   ? KEYCODE_LEFT
	       : key == 'j' ? KEYCODE_DOWN
	       : key == 'k' ? KEYCODE_UP
	       : key == 'l' ? KEYCODE_RIGHT
			    : key;
}

static void dispatch_key(struct screen *screen, int key)
{
	struct view_page *page = screen_page(screen);

	if (screen->is_typing && edit_search(screen, key))
		return;
	key = as_arrow(key);
	if (chart_handle_key(screen, key))
		return;
	if (page->view->handle_key && page->view->handle_key(screen, key))
		return;
	page->move = rows_to_move(page, key);
	if (page->move)
		page->has_moved = key != KEYCODE_HOME;
	else
		handle_global_key(screen, key);
}

static void handle_key(struct screen *screen, int key)
{
	dispatch_key(screen, key);

	const struct view_page *page = screen_page(screen);

	screen->state.shows_tree = page->view == &flame_view;
	screen->state.subject = page->view == &calls_view ? page->subject : LABEL_NONE;
	screen->state.annotated = page->view == &annotate_view ? page->subject : LABEL_NONE;
}

const struct screen_layout native_layout = { start,	   draw,	 handle_key,
					     .width = 120, .height = 34, .separator = "" };
