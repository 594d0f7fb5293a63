#include "count/uncounted.h"

#include "base/clock.h"
#include "log/coverage.h"

/* Multiplexing gives a group a turn every perf_event_mux_interval_ms, which is 10 at most. */
#define LONGEST_WAIT_FOR_EACH_EVENT_NS (20 * NS_PER_MS)

void event_progress_add(struct event_progress *progress, const struct raw_count *count)
{
	progress->waiting_ns += MIN(count->enabled_ns, count->wanted_ns);
	progress->has_run |= count->running_ns || count->value;
	progress->is_in_error |= count->is_in_error;
}

/* NULL if nothing is wrong, or if it is too early to say. */
static const char *find_cause(struct evlist *evlist, size_t index,
			      const struct event_progress *progress)
{
	const struct event *event = &evlist->options->events->items[index];
	const struct evsel *evsel = &evlist->evsels[index];
	bool is_over = !evlist->is_counting;

	if (progress->is_in_error)
		return "it is pinned and could not keep its counter; count fewer pinned events";
	if (evsel->is_refused || evsel->is_software || progress->has_run)
		return NULL;
	if (!evsel->was_opened)
		return "its PMU does not count on the chosen CPUs; use -a";
	if (!progress->waiting_ns)
		return NULL;
	if (evsel->lacks_some_cpus)
		return is_over ? coverage_gap_advice(COVERAGE_GAP_CORE_TYPE) : NULL;
	if (!is_over && progress->waiting_ns < evlist->width * LONGEST_WAIT_FOR_EACH_EVENT_NS)
		return NULL;
	if (!evlist_group_fits(evlist, event->leader))
		return coverage_gap_advice(COVERAGE_GAP_NEVER_SCHEDULED);
	return is_over ? "other events held the counters until the target ended (multiplexing); "
			 "count fewer events at once"
		       : NULL;
}

void uncounted_explain(struct evlist *evlist, struct event_progress *progress)
{
	const struct event_list *events = evlist->options->events;

	for (size_t i = 0; i < events->count; i++) {
		size_t leader = events->items[i].leader;
		bool is_in_group =
			leader != i || (i + 1 < events->count && events->items[i + 1].leader == i);
		const char *cause =
			progress[leader].was_explained ? NULL : find_cause(evlist, i, &progress[i]);

		if (!cause)
			continue;
		progress[leader].was_explained = true;
		notice(evlist->options->messages, "%s%s was not counted: %s",
		       is_in_group ? "the group of " : "", events->items[i].name, cause);
	}
}
