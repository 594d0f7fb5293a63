/* The chart of samples over the whole run, and the keys that select a range of it. */
#include <math.h>

#include "tui/screen.h"

#include "base/saturating.h"

enum {
	NARROWEST_CHART = 8,
	RANGE_STEPS = 40, /* a key moves a range by this fraction of the run */
};

static enum text_attr attr_of_column(const struct screen *screen, double middle_ns, double from_ns)
{
	struct time_range range = screen->state.range;

	if (range.until_ns)
		return middle_ns >= (double)range.from_ns && middle_ns < (double)range.until_ns
			       ? ATTR_SELECTED
			       : ATTR_FAINT;
	/* In a replay, what is yet to come is faint. */
	return from_ns < (double)screen->progress.position_ns ? ATTR_MILD : ATTR_FAINT;
}

void chart_draw(const struct screen *screen, int columns, struct canvas *canvas)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	static const char *const marks[] = { " ", "_", ".", ":", "-", "=", "*", "#" };
	const struct top_progress *progress = &screen->progress;
	double samples[CANVAS_MAX_WIDTH];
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

		canvas_text(canvas, attr_of_column(screen, (i + 0.5) * step_ns, i * step_ns),
			    canvas_glyph(canvas, blocks[level], marks[level]));
	}
}

static void move_range(struct time_range *range, uint64_t length_ns, int key)
{
	uint64_t end_ns = MAX(length_ns + 1, range->until_ns);
	uint64_t step_ns = length_ns / RANGE_STEPS + 1;
	uint64_t width_ns = range->until_ns - range->from_ns;
	uint64_t from_ns = range->from_ns;

	if (key == KEYCODE_LEFT)
		from_ns -= MIN(from_ns, step_ns);
	else if (key == KEYCODE_RIGHT)
		from_ns += step_ns;
	else if (key == KEYCODE_HOME || key == KEYCODE_END)
		from_ns = key == KEYCODE_HOME ? 0 : end_ns;
	else if (key == '-')
		width_ns = MAX(saturating_sub(width_ns, step_ns), MIN(width_ns, step_ns));
	else
		width_ns = MIN(width_ns + step_ns, end_ns);
	range->from_ns = MIN(from_ns, end_ns - width_ns);
	range->until_ns = range->from_ns + width_ns;
}

bool chart_handle_key(struct screen *screen, int key)
{
	const struct top_progress *progress = &screen->progress;
	struct time_range *range = &screen->state.range;

	if (key == 'v' && !range->until_ns && progress->length_ns) {
		uint64_t step_ns = progress->length_ns / RANGE_STEPS + 1;

		range->until_ns = MAX(progress->position_ns + 1, step_ns);
		range->from_ns = range->until_ns - step_ns;
	}
	if (key == 'v')
		screen->is_choosing_range = range->until_ns && !screen->is_choosing_range;
	screen->is_choosing_range &= range->until_ns != 0;
	if (key == 'v' || !screen->is_choosing_range)
		return key == 'v';
	switch (key) {
	case KEYCODE_ESCAPE:
	case KEYCODE_BACKSPACE:
		*range = (struct time_range){ 0 };
		screen->is_choosing_range = false;
		return true;
	case KEYCODE_ENTER:
		screen->is_choosing_range = false;
		return true;
	case KEYCODE_LEFT:
	case KEYCODE_RIGHT:
	case KEYCODE_HOME:
	case KEYCODE_END:
	case '+':
	case '=':
	case '-':
		move_range(range, progress->length_ns, key);
		return true;
	default:
		return false;
	}
}
