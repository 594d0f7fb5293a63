#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "tui/screen.h"

enum {
	WIDEST_CHART = 40,
	NARROWEST_CHART = 8,
	LEAST_ROWS_FOR_TOTALS = 5,
	LEAST_ROWS_FOR_ALL = 8,
};

static struct phrase clock_text(uint64_t time_ns)
{
	struct phrase phrase;
	uint64_t seconds = time_ns / NS_PER_S;

	if (seconds < 60)
		snprintf(phrase.text, sizeof(phrase.text), "%.1fs", (double)time_ns / NS_PER_S);
	else
		snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 ":%02u:%02u", seconds / 3600,
			 (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
	return phrase;
}

static void describe_state(const struct screen *screen, char *text, size_t size)
{
	static const char *const words[] = { "waiting", "reading", "live", "replay", "ended" };
	const struct progress *progress = &screen->progress;
	const char *word = screen->is_paused ? "paused" : words[progress->phase];
	struct phrase now = clock_text(progress->position_ns);

	if (progress->phase == PHASE_WAITING)
		snprintf(text, size, "%s", word);
	else if (progress->phase == PHASE_ENDED && progress->exit_status)
		snprintf(text, size, "%s %s, status %d", word, now.text, progress->exit_status);
	else if (progress->phase == PHASE_REPLAY)
		snprintf(text, size, "%s %s of %s  x%g", word, now.text,
			 clock_text(progress->length_ns).text, progress->speed);
	else
		snprintf(text, size, "%s %s", word, now.text);
}

static void draw_title(const struct screen *screen, struct pen *pen)
{
	const struct progress *progress = &screen->progress;
	const struct recorder_command *recorder = screen->options->recorder;
	const char *source = recorder && !recorder->host ? "" : progress->source;
	const char *command = progress->command ?: "";
	AUTO_FREE char *title = text_format(" pmcprof top  %s%s%s", source,
					    *source && *command ? ": " : "", command);
	char state[128];

	describe_state(screen, state, sizeof(state));
	pen->wash = INK_TITLE;
	pen_cell(pen, INK_TITLE, title ?: "",
		 MAX(pen_columns_left(pen) - (int)strlen(state) - 3, 0));
	pen_format(pen, INK_TITLE, "  %s", state);
	pen_end_line(pen);
}

static void draw_figure(struct pen *pen, enum ink ink, const char *figure, const char *meaning)
{
	pen_format(pen, ink, "  %s", figure);
	pen_text(pen, INK_FAINT, meaning);
}

static void draw_stack_quality(const struct progress *progress, struct pen *pen)
{
	const uint64_t *ends = progress->stack_ends;
	uint64_t all = 0;
	struct phrase share;

	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		all += ends[end];
	if (!all)
		return;
	if (ends[LOG_STACK_NOT_WALKED] == all) {
		draw_figure(pen, INK_PLAIN, "", "no stacks");
	} else if (ends[LOG_STACK_NOT_WALKED] + ends[LOG_STACK_FRAME_POINTER] == all) {
		draw_figure(pen, INK_PLAIN, "", "frame-pointer stacks");
	} else {
		double percent = percent_of(ends[LOG_STACK_WHOLE], all);

		snprintf(share.text, sizeof(share.text), "%.1f%%", percent);
		draw_figure(pen, percent < 90 ? INK_WARM : INK_STRONG, share.text, " whole stacks");
	}
}

static void draw_totals(const struct progress *progress, struct pen *pen)
{
	if (progress->event) {
		pen_format(pen, INK_ACCENT, " %s", progress->event);
		draw_figure(pen, INK_STRONG, text_count(progress->samples).text, " samples");
		draw_figure(pen, INK_STRONG, text_count(llround(progress->rate)).text, "/s");
		draw_figure(pen, progress->lost ? INK_HOT : INK_STRONG,
			    text_count(progress->lost).text, " lost");
		draw_figure(pen, progress->unresolved ? INK_WARM : INK_STRONG,
			    text_count(progress->unresolved).text, " unresolved");
		draw_stack_quality(progress, pen);
	}
	pen_end_line(pen);
}

/* The whole run, from left to right. In a replay, what is yet to come is faint. */
static void draw_chart(const struct progress *progress, struct pen *pen)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const marks[] = { " ", "_", ".", ":", "-", "=", "*", "#" };
	int columns = MIN(pen_columns_left(pen) - 3, WIDEST_CHART);
	double samples[WIDEST_CHART];
	double most = 0;

	if (columns < NARROWEST_CHART)
		return;

	double step_ns = (double)progress->length_ns / columns;

	for (int i = 0; i < columns; i++) {
		samples[i] = chart_between(&progress->chart, i * step_ns,
					   i + 1 < columns ? (i + 1) * step_ns : INFINITY);
		most = fmax(most, samples[i]);
	}
	pen_skip_to(pen, pen->extent.width - columns - 1);
	for (int i = 0; i < columns && most > 0; i++) {
		size_t level = MIN((size_t)ceil(samples[i] / most * 7), COUNT_OF(blocks) - 1);

		pen_text(pen, i * step_ns < (double)progress->position_ns ? INK_MILD : INK_FAINT,
			 pen_glyph(pen, blocks[level], marks[level]));
	}
}

static void draw_choices(const struct screen *screen, struct pen *pen)
{
	const struct wishes *wishes = &screen->wishes;
	const struct picture *picture = screen->picture;

	pen_text(pen, INK_FAINT, " by ");
	pen_text(pen, INK_STRONG, grouping_names[wishes->by]);
	if (picture && picture->focus_name && wishes->focus.by != BY_FUNCTION) {
		pen_format(pen, INK_FAINT, " in %s ", grouping_names[wishes->focus.by]);
		pen_text(pen, INK_ACCENT, picture->focus_name);
	}
	if (wishes->shows_recent)
		pen_format(pen, INK_ACCENT, "  last %d s", TALLY_RECENT_SECONDS);
	else
		pen_text(pen, INK_STRONG, "  accumulated");
	if (picture)
		pen_format(pen, INK_FAINT, ": %s shown",
			   text_count(picture->rows.whole.samples).text);
	if (*screen->search && !screen->is_typing)
		pen_format(pen, INK_ACCENT, "  /%s", screen->search);
	if (screen->is_waiting)
		pen_text(pen, INK_WARM, "  working");
	draw_chart(&screen->progress, pen);
	pen_end_line(pen);
}

void header_draw(const struct screen *screen, struct pen *pen)
{
	int rows = pen_rows_left(pen);

	draw_title(screen, pen);
	if (rows >= LEAST_ROWS_FOR_TOTALS)
		draw_totals(&screen->progress, pen);
	if (rows >= LEAST_ROWS_FOR_ALL)
		draw_choices(screen, pen);
}
