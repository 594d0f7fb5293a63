#include "record/event_counts.h"

#include "base/clock.h"

/* Of the target's running time. Older readings must not hide a change in its behaviour. */
#define RECENT_NS (2 * NS_PER_S)
/* CPU-wide sampling costs more, so a smaller gap only gets its warning. */
#define SHORT_THREADS_COVERAGE 75

struct error *event_counts_init(struct event_counts *counts, const struct log_event *events,
				size_t event_count)
{
	counts->events = events;
	return ARRAY_RESIZE(counts, event_count);
}

void event_counts_release(struct event_counts *counts)
{
	free(counts->items);
}

void event_counts_add_reading(struct event_counts *counts, struct log_event_count reading)
{
	struct event_account *account = &counts->items[reading.event];

	reading.sampled += account->sampled_since_reading;
	account->sampled_since_reading = 0;
	if (account->recent.enabled_ns > RECENT_NS)
		account->recent = (struct log_event_count){ 0 };
	log_event_count_add(&account->unwritten, &reading);
	log_event_count_add(&account->recent, &reading);
	log_event_count_add(&account->total, &reading);
}

bool event_counts_newly_miss_short_threads(struct event_counts *counts, uint32_t event)
{
	struct event_account *account = &counts->items[event];

	if (account->has_missed_short_threads)
		return false;
	account->has_missed_short_threads =
		log_coverage_gap(&counts->events[event], &account->recent) ==
			COVERAGE_GAP_SHORT_THREADS &&
		log_event_coverage(&account->recent, NULL) < SHORT_THREADS_COVERAGE;
	return account->has_missed_short_threads;
}

struct error *event_counts_write(struct event_counts *counts, struct log_writer *log)
{
	for (uint32_t event = 0; event < counts->count; event++) {
		struct log_event_count count =
			counts->items[counts->events[event].leader].unwritten;

		count.event = event;
		if (log_event_count_is_known(&count))
			TRY(log_writer_event_count(log, &count));
	}
	ARRAY_EACH(account, counts)
		account->unwritten = (struct log_event_count){ 0 };
	return NULL;
}

void event_counts_reset(struct event_counts *counts)
{
	ARRAY_EACH(account, counts)
		account->total = (struct log_event_count){ 0 };
}

void event_counts_list_gaps(const struct event_counts *counts, struct record_summary *summary)
{
	for (uint32_t event = 0; event < counts->count; event++) {
		uint32_t leader = counts->events[event].leader;
		const struct log_event_count *total = &counts->items[leader].total;
		struct record_gap *gap = &summary->gaps[summary->gap_count];

		gap->cause = log_coverage_gap(&counts->events[leader], total);
		if (gap->cause == COVERAGE_GAP_NONE)
			continue;
		snprintf(gap->event, sizeof(gap->event), "%s", counts->events[event].name);
		gap->coverage = log_event_coverage(total, &summary->totals);
		summary->gap_count++;
	}
}
