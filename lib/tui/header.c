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

static void describe_status(const struct screen *screen, char *text, size_t size)
{
	static const char *const words[] = { "waiting", "reading", "live", "replay", "ended" };
	const struct top_progress *progress = &screen->progress;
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

static void draw_title(const struct screen *screen, struct canvas *canvas)
{
	const struct top_progress *progress = &screen->progress;
	const struct recorder_command *recorder = screen->options->recorder;
	const char *source = recorder && !recorder->host ? "" : progress->source;
	const char *command = progress->command ?: "";
	AUTO_FREE char *title = text_format(" pmcprof top  %s%s%s", source,
					    *source && *command ? ": " : "", command);
	char status[128];

	describe_status(screen, status, sizeof(status));
	canvas->line_attr = ATTR_TITLE;
	canvas_cell(canvas, ATTR_TITLE, title ?: "",
		    MAX(canvas_columns_left(canvas) - (int)strlen(status) - 3, 0));
	canvas_format(canvas, ATTR_TITLE, "  %s", status);
	canvas_end_line(canvas);
}

static void draw_figure(struct canvas *canvas, enum text_attr attr, const char *figure,
			const char *meaning)
{
	canvas_format(canvas, attr, "  %s", figure);
	canvas_text(canvas, ATTR_FAINT, meaning);
}

static void draw_stack_quality(const struct top_progress *progress, struct canvas *canvas)
{
	const uint64_t *ends = progress->stack_ends;
	uint64_t all = 0;
	struct phrase share;

	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		all += ends[end];
	if (!all)
		return;
	if (ends[LOG_STACK_NOT_WALKED] == all) {
		draw_figure(canvas, ATTR_PLAIN, "", "no stacks");
	} else if (ends[LOG_STACK_NOT_WALKED] + ends[LOG_STACK_FRAME_POINTER] == all) {
		draw_figure(canvas, ATTR_PLAIN, "", "frame-pointer stacks");
	} else {
		double percent = percent_of(ends[LOG_STACK_WHOLE], all);

		snprintf(share.text, sizeof(share.text), "%.1f%%", percent);
		draw_figure(canvas, percent < 90 ? ATTR_WARM : ATTR_STRONG, share.text,
			    " whole stacks");
	}
}

static void draw_totals(const struct top_progress *progress, struct canvas *canvas)
{
	if (progress->event) {
		canvas_format(canvas, ATTR_ACCENT, " %s", progress->event);
		draw_figure(canvas, ATTR_STRONG, text_count(progress->samples).text, " samples");
		draw_figure(canvas, ATTR_STRONG, text_count(llround(progress->rate)).text, "/s");
		draw_figure(canvas, progress->lost ? ATTR_HOT : ATTR_STRONG,
			    text_count(progress->lost).text, " lost");
		draw_figure(canvas, progress->unresolved ? ATTR_WARM : ATTR_STRONG,
			    text_count(progress->unresolved).text, " unresolved");
		draw_stack_quality(progress, canvas);
	}
	canvas_end_line(canvas);
}

/* The whole run, from left to right. In a replay, what is yet to come is faint. */
static void draw_chart(const struct top_progress *progress, struct canvas *canvas)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const marks[] = { " ", "_", ".", ":", "-", "=", "*", "#" };
	int columns = MIN(canvas_columns_left(canvas) - 3, WIDEST_CHART);
	double samples[WIDEST_CHART];
	double most = 0;

	if (columns < NARROWEST_CHART)
		return;

	double step_ns = (double)progress->length_ns / columns;

	for (int i = 0; i < columns; i++) {
		samples[i] = time_histogram_between(&progress->histogram, i * step_ns,
						    i + 1 < columns ? (i + 1) * step_ns : INFINITY);
		most = fmax(most, samples[i]);
	}
	canvas_skip_to(canvas, canvas->extent.width - columns - 1);
	for (int i = 0; i < columns && most > 0; i++) {
		size_t level = MIN((size_t)ceil(samples[i] / most * 7), COUNT_OF(blocks) - 1);

		canvas_text(canvas,
			    i * step_ns < (double)progress->position_ns ? ATTR_MILD : ATTR_FAINT,
			    canvas_glyph(canvas, blocks[level], marks[level]));
	}
}

static void draw_view_state(const struct screen *screen, struct canvas *canvas)
{
	const struct view_state *state = &screen->state;
	const struct top_snapshot *snapshot = screen->snapshot;

	canvas_text(canvas, ATTR_FAINT, " by ");
	canvas_text(canvas, ATTR_STRONG, grouping_names[state->by]);
	if (snapshot && snapshot->drill_down_name && state->drill_down.by != BY_FUNCTION) {
		canvas_format(canvas, ATTR_FAINT, " in %s ", grouping_names[state->drill_down.by]);
		canvas_text(canvas, ATTR_ACCENT, snapshot->drill_down_name);
	}
	if (state->shows_recent)
		canvas_format(canvas, ATTR_ACCENT, "  last %d s", ACCUMULATOR_RECENT_SECONDS);
	else
		canvas_text(canvas, ATTR_STRONG, "  accumulated");
	if (snapshot)
		canvas_format(canvas, ATTR_FAINT, ": %s shown",
			      text_count(snapshot->rows.whole.samples).text);
	if (*screen->search && !screen->is_typing)
		canvas_format(canvas, ATTR_ACCENT, "  /%s", screen->search);
	if (screen->is_waiting)
		canvas_text(canvas, ATTR_WARM, "  working");
	draw_chart(&screen->progress, canvas);
	canvas_end_line(canvas);
}

void header_draw(const struct screen *screen, struct canvas *canvas)
{
	int rows = canvas_rows_left(canvas);

	draw_title(screen, canvas);
	if (rows >= LEAST_ROWS_FOR_TOTALS)
		draw_totals(&screen->progress, canvas);
	if (rows >= LEAST_ROWS_FOR_ALL)
		draw_view_state(screen, canvas);
}
