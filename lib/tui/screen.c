#include "tui/screen.h"

#include <string.h>

void screen_open(struct screen *screen, const struct view *view, uint32_t subject)
{
	if (screen->page_count == SCREEN_MOST_PAGES)
		memmove(screen->pages + 1, screen->pages + 2,
			(--screen->page_count - 1) * sizeof(*screen->pages));
	screen->pages[screen->page_count++] =
		(struct page){ .view = view, .subject = subject, .picked = LABEL_NONE };
}

void screen_next_event(struct screen *screen)
{
	const struct picture *picture = screen->picture;
	uint32_t *event = &screen->wishes.event;

	if (picture)
		*event = ((*event == EVENT_FIRST_SAMPLED ? picture->wishes.event : *event) + 1) %
			 picture->event_choices;
}

bool screen_finds(const struct screen *screen, const struct label *label)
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

bool screen_explain_emptiness(const struct screen *screen, struct pen *pen)
{
	const struct progress *progress = &screen->progress;

	if (screen->picture && screen->picture->rows.count)
		return false;
	pen_end_line(pen);
	if (progress->phase == PHASE_WAITING)
		pen_format(pen, INK_FAINT, "  waiting for a recorder to write to %s",
			   progress->source);
	else if (progress->phase == PHASE_READING)
		pen_text(pen, INK_FAINT, "  reading the log");
	else if (screen->is_waiting)
		pen_text(pen, INK_FAINT, "  reading symbols");
	else
		pen_text(pen, INK_FAINT,
			 progress->phase == PHASE_ENDED ? "  no samples" : "  no samples yet");
	pen_end_line(pen);
	return true;
}

void page_settle(struct page *page, size_t count, const struct pen *pen)
{
	long rows = MAX(pen_rows_left(pen), 1);

	page->cursor = MAX(MIN(page->cursor + page->move, (long)count - 1), 0);
	page->move = 0;
	page->rows = rows;
	page->first_shown = MIN(page->first_shown, MIN(page->cursor, (long)count - rows));
	page->first_shown = MAX(page->first_shown, MAX(page->cursor - rows + 1, 0));
}

enum ink ink_of_object(const struct label *label)
{
	return strcmp(label->path, LOG_KERNEL_PATH) == 0 ? INK_KERNEL : INK_OBJECT;
}

void draw_function(const struct label *label, struct pen *pen)
{
	int room = MAX(pen_columns_left(pen) * 2 / 3, 1);

	pen_cell(pen, label->is_unresolved ? INK_FAINT : INK_STRONG, label->name,
		 MIN((int)text_columns(label->name), room));
	if (*label->object)
		pen_format(pen, ink_of_object(label), "  %s", label->object);
}
