#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "tui/screen.h"

enum {
	WIDEST_CHART = 40,
	LONGEST_DRILL_DOWN_NAME = 40,
	LEAST_ROWS_FOR_TOTALS = 5,
	LEAST_ROWS_FOR_ALL = 8,
	ROWS_PER_NOTE_LINE = 6,
};

static struct phrase clock_text(uint64_t time_ns, int decimals)
{
	struct phrase phrase;
	uint64_t seconds = time_ns / NS_PER_S;

	if (seconds < 60)
		snprintf(phrase.text, sizeof(phrase.text), "%.*fs", decimals,
			 (double)time_ns / NS_PER_S);
	else
		snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 ":%02u:%02u", seconds / 3600,
			 (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
	return phrase;
}

static void describe_status(const struct screen *screen, char *text, size_t size)
{
	static const char *const words[] = { "waiting",		  "reading", "live",
					     "no recorder since", "replay",  "ended" };
	const struct top_progress *progress = &screen->progress;
	const char *word = screen->is_paused ? "paused" : words[progress->phase];
	struct phrase now = clock_text(progress->position_ns, 1);

	if (progress->phase == PHASE_WAITING)
		snprintf(text, size, "%s", word);
	else if (progress->phase == PHASE_ENDED && progress->exit_status)
		snprintf(text, size, "%s %s, status %d", word, now.text, progress->exit_status);
	else if (progress->phase == PHASE_REPLAY)
		snprintf(text, size, "%s %s of %s  x%g", word, now.text,
			 clock_text(progress->length_ns, 1).text, progress->speed);
	else
		snprintf(text, size, "%s %s", word, now.text);
}

static void draw_title(const struct screen *screen, struct canvas *canvas)
{
	const struct top_progress *progress = &screen->progress;
	const struct recorder_command *recorder = screen->options->recorder;
	const char *source = recorder && !recorder->ssh.host ? "" : progress->source;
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
	const uint64_t *ends = progress->stack_ends.samples;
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
		double percent = progress->stack_ends.percent[LOG_STACK_WHOLE];

		snprintf(share.text, sizeof(share.text), "%.1f%%", percent);
		draw_figure(canvas, percent < 90 ? ATTR_WARM : ATTR_STRONG, share.text,
			    " whole stacks");
	}
}

static void draw_coverage(const struct top_progress *progress, struct canvas *canvas)
{
	struct phrase share;

	snprintf(share.text, sizeof(share.text), "%.0f%%", progress->coverage);
	if (progress->has_coverage)
		draw_figure(canvas, progress->coverage < 90 ? ATTR_HOT : ATTR_STRONG, share.text,
			    " coverage");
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
		draw_coverage(progress, canvas);
	}
	canvas_end_line(canvas);
}

static void draw_time(const struct screen *screen, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	struct time_range range = screen->state.range;
	uint64_t recent_ns = snapshot ? snapshot->recent_ns : 0;

	if (range.until_ns)
		canvas_format(canvas, ATTR_ACCENT, "  from %s until %s",
			      clock_text(range.from_ns, 2).text,
			      clock_text(range.until_ns, 2).text);
	else if (screen->state.shows_recent && recent_ns && recent_ns < RECENT_SECONDS * NS_PER_S)
		canvas_format(canvas, ATTR_ACCENT, "  last %.1f s", (double)recent_ns / NS_PER_S);
	else if (screen->state.shows_recent)
		canvas_format(canvas, ATTR_ACCENT, "  last %d s", RECENT_SECONDS);
	else
		canvas_text(canvas, ATTR_STRONG, "  accumulated");
	if (snapshot)
		canvas_format(canvas, ATTR_FAINT, ": %s shown",
			      text_count(snapshot->rows.whole.samples).text);
	if (snapshot && snapshot->selection.unit == LOG_UNIT_BYTES)
		canvas_format(canvas, ATTR_STRONG, ", %s",
			      text_size(snapshot->rows.whole.amount).text);
	if (snapshot && snapshot->range_scale > 1)
		canvas_format(canvas, ATTR_WARM, ", estimated from 1 in %s",
			      text_count(snapshot->range_scale).text);
}

static void draw_patterns(const char *verb, const struct name_patterns *patterns,
			  struct canvas *canvas)
{
	ARRAY_EACH(pattern, patterns) {
		canvas_format(canvas, ATTR_FAINT, "  %s ", verb);
		canvas_text(canvas, ATTR_ACCENT, *pattern);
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
		canvas_cell(
			canvas, ATTR_ACCENT, snapshot->drill_down_name,
			(int)MIN(text_columns(snapshot->drill_down_name), LONGEST_DRILL_DOWN_NAME));
	}
	draw_time(screen, canvas);
	draw_patterns("focus", &screen->options->filter.focus, canvas);
	draw_patterns("ignore", &screen->options->filter.ignore, canvas);
	draw_patterns("hide", &screen->options->filter.hide, canvas);
	if (*screen->search && !screen->is_typing)
		canvas_format(canvas, ATTR_ACCENT, "  /%s", screen->search);
	if (screen->is_waiting)
		canvas_text(canvas, ATTR_WARM, "  working");
	/* A range needs the chart in sight, so it then gets a line of its own. */
	if (state->range.until_ns)
		canvas_end_line(canvas);
	chart_draw(screen,
		   state->range.until_ns ? canvas_columns_left(canvas) - 2
					 : MIN(canvas_columns_left(canvas) - 3, WIDEST_CHART),
		   canvas);
	canvas_end_line(canvas);
}

/* How many bytes of a note go on one line: up to the last space that fits, if there is one. */
static int line_length(const char *note, int width)
{
	if ((int)strnlen(note, width + 1) <= width)
		return (int)strlen(note);

	const char *space = memrchr(note, ' ', width + 1);

	return space && space > note ? (int)(space - note) : (int)strcspn(note, " ");
}

/* Each note gets an equal part of the lines. All are printed in full when top ends. */
static void draw_notes(const struct top_snapshot *snapshot, int lines, struct canvas *canvas)
{
	int width = MAX(canvas->extent.width - 2, 1);

	for (size_t i = 0; i < snapshot->notes.count; i++) {
		const char *rest = snapshot->notes.items[i];
		int allowed = MIN(MAX(lines / (int)(snapshot->notes.count - i), 1), lines);

		for (; allowed > 0 && *rest; allowed--, lines--) {
			int length = allowed > 1 ? line_length(rest, width) : (int)strlen(rest);
			char line[2 * CANVAS_MAX_WIDTH];

			snprintf(line, sizeof(line), " %.*s", length, rest);
			canvas_cell(canvas, ATTR_WARM, line, canvas_columns_left(canvas));
			canvas_end_line(canvas);
			rest += length + strspn(rest + length, " ");
		}
	}
}

void header_draw(const struct screen *screen, struct canvas *canvas)
{
	int rows = canvas_rows_left(canvas);

	draw_title(screen, canvas);
	if (rows >= LEAST_ROWS_FOR_TOTALS)
		draw_totals(&screen->progress, canvas);
	if (rows >= LEAST_ROWS_FOR_ALL)
		draw_view_state(screen, canvas);
	if (screen->snapshot)
		draw_notes(screen->snapshot, rows / ROWS_PER_NOTE_LINE, canvas);
}
