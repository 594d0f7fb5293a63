#include "base/text.h"
#include "profile/load.h"
#include "tui/top.h"

void top_totals_print(const struct top_totals *totals, FILE *stream)
{
	const struct profile *profile = totals->profile;
	const struct catalog *catalog = profile->catalog;
	struct log_status status = totals->status;
	uint64_t samples = 0;
	uint64_t whole = 0;
	uint64_t walked = 0;
	char quality[48] = "";

	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		enum log_stack_end end = catalog_node(catalog, entry->stack)->end;

		samples += entry->weight.samples;
		if (end == LOG_STACK_WHOLE)
			whole += entry->weight.samples;
		if (end != LOG_STACK_FRAME_POINTER && end != LOG_STACK_NOT_WALKED)
			walked += entry->weight.samples;
	}
	if (walked)
		snprintf(quality, sizeof(quality), ", %.1f%% whole stacks",
			 percent_of(whole, samples));
	status.has_ended |= totals->was_left_early || !status.blocks;
	load_warn(totals->source, &status, stream);
	notice(stream, "in all: %s samples in %s, %s lost, %s unresolved%s",
	       text_count(samples).text, text_duration(status.totals.time_ns).text,
	       text_count(load_lost_samples(&status)).text, text_count(totals->unresolved).text,
	       quality);
	for (size_t event = 0; catalog->events.count > 1 && event < catalog->events.count; event++)
		notice(stream, "  %s: %s samples", catalog->events.items[event].name,
		       text_count(profile->by_event[event].samples).text);
}
