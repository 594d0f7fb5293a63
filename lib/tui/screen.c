#include "tui/screen.h"

#include <string.h>

#include "profile/short_name.h"

enum {
	LEAST_COLUMNS_TO_SHORTEN = 16 /* in fewer, the start of a name says more than both ends */
};

void screen_open(struct screen *screen, const struct view *view, uint32_t subject)
{
	if (screen->page_count == SCREEN_MOST_PAGES)
		memmove(screen->pages + 1, screen->pages + 2,
			(--screen->page_count - 1) * sizeof(*screen->pages));
	screen->pages[screen->page_count++] =
		(struct view_page){ .view = view, .subject = subject, .selected = LABEL_NONE };
}

void screen_next_event(struct screen *screen)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	uint32_t *event = &screen->state.event;

	if (snapshot)
		*event = ((*event == EVENT_DEFAULT ? snapshot->state.event : *event) + 1) %
			 snapshot->event_count;
}

bool screen_matches_search(const struct screen *screen, const struct label *label)
{
	const char *text = screen->search + strspn(screen->search, " ");
	char words[sizeof(screen->search)];
	int length = (int)strlen(text);

	if (!length)
		return true;
	while (text[length - 1] == ' ')
		length--;
	snprintf(words, sizeof(words), "%.*s", length, text);
	return strcasestr(label->name, words) || strcasestr(label->object, words);
}

bool screen_explain_emptiness(const struct screen *screen, struct canvas *canvas)
{
	const struct top_progress *progress = &screen->progress;

	if (screen->snapshot && screen->snapshot->rows.count)
		return false;
	canvas_end_line(canvas);
	if (progress->phase == PHASE_WAITING)
		canvas_format(canvas, ATTR_FAINT, "  waiting for a recorder to write to %s",
			      progress->source);
	else if (progress->phase == PHASE_READING)
		canvas_text(canvas, ATTR_FAINT, "  reading the log");
	else if (screen->is_waiting)
		canvas_text(canvas, ATTR_FAINT, "  reading symbols");
	else
		canvas_text(canvas, ATTR_FAINT,
			    progress->phase == PHASE_ENDED ? "  no samples" : "  no samples yet");
	canvas_end_line(canvas);
	return true;
}

void page_move_cursor(struct view_page *page, size_t count, const struct canvas *canvas)
{
	long rows = MAX(canvas_rows_left(canvas), 1);

	page->cursor = MAX(MIN(page->cursor + page->move, (long)count - 1), 0);
	page->move = 0;
	page->rows = rows;
	page->first_shown = MIN(page->first_shown, MIN(page->cursor, (long)count - rows));
	page->first_shown = MAX(page->first_shown, MAX(page->cursor - rows + 1, 0));
}

enum text_attr attr_of_object(const struct label *label)
{
	return strcmp(label->path, LOG_KERNEL_PATH) == 0 ? ATTR_KERNEL : ATTR_OBJECT;
}

enum text_attr attr_of_name(const struct label *label)
{
	return label->is_guess ? ATTR_WARM : label->is_unresolved ? ATTR_FAINT : ATTR_STRONG;
}

void draw_name(const struct label *label, enum text_attr attr, int columns, struct canvas *canvas)
{
	struct short_name room;
	int width = MAX(MIN(columns, canvas_columns_left(canvas)), 0);
	int end = canvas->column + width;
	const char *name = label->name;

	/* However little room there is, a guess keeps a mark. */
	if (label->is_guess && (int)text_columns(name) > width && width) {
		canvas_text(canvas, attr, "?");
		name = label->unmarked_name;
		width--;
	}
	if (width >= LEAST_COLUMNS_TO_SHORTEN)
		name = short_name(name, width, &room);
	canvas_cell(canvas, attr, name, end - canvas->column);
}

void draw_function(const struct label *label, struct canvas *canvas)
{
	int room = MAX(canvas_columns_left(canvas) * 2 / 3, 1);

	draw_name(label, attr_of_name(label), MIN((int)text_columns(label->name), room), canvas);
	if (*label->object)
		canvas_format(canvas, attr_of_object(label), "  %s", label->object);
}
