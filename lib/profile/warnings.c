#include "profile/warnings.h"

#include "base/text.h"
#include "log/coverage.h"

void load_warn(const char *name, const struct log_status *status, FILE *messages)
{
	const struct log_totals *totals = &status->totals;
	const struct {
		const char *before;
		uint64_t count;
		const char *noun;
		const char *after;
	} warnings[] = {
		{ "the log is damaged or has gaps in", status->gaps, "place", "" },
		{ "the log is missing", status->missing, "sample", " that the recorder wrote" },
		{ "the recorder lost", totals->lost, "sample", "; sample less often" },
		{ "the recorder dropped", totals->dropped, "sample",
		  ", because its disk or link was too slow" },
		{ "the kernel throttled sampling", totals->throttled, "time",
		  "; sample less often" },
		{ "the recorder lost", totals->lost_records, "record",
		  " of mappings or threads, so names may be absent" },
	};

	if (!status->has_ended)
		notice(messages, "%s: the log is cut short or still being written; read up to %s",
		       name, text_duration(totals->time_ns).text);
	for (size_t i = 0; i < COUNT_OF(warnings); i++)
		if (warnings[i].count)
			notice(messages, "%s: %s %s %s%s%s", name, warnings[i].before,
			       text_count(warnings[i].count).text, warnings[i].noun,
			       warnings[i].count == 1 ? "" : "s", warnings[i].after);
}

void load_warn_events(const char *name, const struct catalog *catalog,
		      const struct log_totals *totals, FILE *messages)
{
	const char *colon = name ? ": " : "";
	bool is_kernel_denied = false;

	for (uint32_t id = 0; id < catalog->events.count; id++) {
		const struct log_event *event = &catalog->events.items[id];
		const struct log_event_count *count = &catalog->event_counts[id];
		enum coverage_gap gap = log_coverage_gap(event, count);
		bool has_members = false;

		is_kernel_denied |= event->is_kernel_denied;
		/* The members of a group repeat their leader's figures. */
		if (gap == COVERAGE_GAP_NONE || event->leader != id ||
		    catalog_logged_event(catalog, id) != id)
			continue;
		for (uint32_t other = id + 1; other < catalog->events.count; other++)
			has_members |= catalog->events.items[other].leader == id;
		notice(messages, "%s%s%s%s has a coverage of %.1f%%: %s", name ?: "", colon,
		       has_members ? "the group of " : "", event->name,
		       log_event_coverage(count, totals), coverage_gap_advice(gap));
	}
	if (is_kernel_denied)
		notice(messages,
		       "%s%suser space only: the recorder was not allowed to sample the kernel; "
		       "record as root to see it",
		       name ?: "", colon);
}

void load_warn_heap(const char *name, const struct catalog *catalog,
		    const struct log_status *status, FILE *messages)
{
	const struct log_totals *totals = &status->totals;
	const char *colon = name ? ": " : "";

	if (totals->lost_frees)
		notice(messages,
		       "%s%sthe recorder lost %s free%s, so " LOG_LIVE_HEAP_EVENT
		       " may show as many samples that are no leaks",
		       name ?: "", colon, text_count(totals->lost_frees).text,
		       totals->lost_frees == 1 ? "" : "s");
	if (catalog->has_heap && (status->gaps || status->missing || totals->lost_records))
		notice(messages,
		       "%s%sfrees may be among what is missing, so " LOG_LIVE_HEAP_EVENT
		       " may show memory that is no leak",
		       name ?: "", colon);
	if (totals->unseen_heaps)
		notice(messages,
		       "%s%sthe allocations of %s program%s are missing (static, Go, with a malloc "
		       "built in, or run without LD_PRELOAD); try record -e page-faults",
		       name ?: "", colon, text_count(totals->unseen_heaps).text,
		       totals->unseen_heaps == 1 ? "" : "s");
}
