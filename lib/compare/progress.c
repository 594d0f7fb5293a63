#include "compare/progress.h"

#include "base/clock.h"
#include "base/text.h"

#define TERMINAL_INTERVAL_NS (100 * NS_PER_MS)
#define LOG_INTERVAL_NS (10 * NS_PER_S)

struct progress progress_start(FILE *stream, uint64_t duration_ns)
{
	const char *terminal = getenv("TERM") ?: "";
	bool is_terminal = isatty(fileno(stream)) && strcmp(terminal, "dumb") != 0;

	notice(stream, "warming up, then comparing for up to %s", text_duration(duration_ns).text);
	return (struct progress){ stream, is_terminal, false, is_terminal ? 0 : LOG_INTERVAL_NS };
}

void progress_show(struct progress *progress, const struct comparison *so_far)
{
	const struct measure_change *change = &so_far->verdict.changes[so_far->verdict.measure];
	char estimate[64] = "";
	char line[128];

	if (so_far->length_ns < progress->next_ns)
		return;
	progress->next_ns = so_far->length_ns +
			    (progress->is_terminal ? TERMINAL_INTERVAL_NS : LOG_INTERVAL_NS);
	if (change->is_known)
		snprintf(estimate, sizeof(estimate), ": %+.1f%% (%+.1f%% to %+.1f%%)",
			 change->percent, change->interval.low, change->interval.high);
	snprintf(line, sizeof(line), "%s pair%s after %.0f s%s",
		 text_count(so_far->pair_count).text, so_far->pair_count == 1 ? "" : "s",
		 (double)so_far->length_ns / NS_PER_S, estimate);
	if (progress->is_terminal)
		fprintf(progress->stream, "\r\033[K%s", line);
	else
		notice(progress->stream, "%s", line);
	fflush(progress->stream);
	progress->has_open_line = progress->is_terminal;
}

void progress_end(struct progress *progress)
{
	if (progress->has_open_line)
		text_erase_line(progress->stream);
	progress->has_open_line = false;
}
