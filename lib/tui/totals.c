#include "base/text.h"
#include "profile/load.h"
#include "profile/warnings.h"
#include "tui/top.h"

void top_totals_print(const struct top_totals *totals, FILE *stream)
{
	const struct profile *profile = totals->profile;
	const struct catalog *catalog = profile->catalog;
	struct stack_ends ends = selection_count_ends(NULL, profile);
	struct log_status status = totals->status;
	uint64_t samples = 0;
	char quality[48] = "";

	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		samples += ends.samples[end];
	if (samples > ends.samples[LOG_STACK_FRAME_POINTER] + ends.samples[LOG_STACK_NOT_WALKED])
		snprintf(quality, sizeof(quality), ", %.1f%% whole stacks",
			 ends.percent[LOG_STACK_WHOLE]);
	status.has_ended |= totals->was_left_early || !status.blocks;
	load_warn(totals->source, &status, stream);
	load_warn_heap(NULL, catalog, &status, stream);
	load_warn_events(NULL, catalog, &status.totals, stream);
	unresolved_warn(&totals->unresolved, catalog, stream);
	notice(stream, "in all: %s samples in %s, %s lost, %s unresolved%s",
	       text_count(samples).text, text_duration(status.totals.time_ns).text,
	       text_count(load_lost_samples(&status)).text,
	       text_count(totals->unresolved.samples).text, quality);
	for (size_t event = 0; catalog->events.count > 1 && event < catalog->events.count; event++)
		if (selection_counts(NULL, catalog, event))
			notice(stream, "  %s: %s samples", catalog->events.items[event].name,
			       text_count(profile->by_event[event].samples).text);
}
