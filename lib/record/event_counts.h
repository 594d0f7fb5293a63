/* Sets the kernel's count of each event against the periods of its samples: the coverage. */
#pragma once

#include "log/writer.h"
#include "record/recorder.h"

struct event_account {
	uint64_t sampled_since_reading;
	struct log_event_count unwritten;
	struct log_event_count recent; /* of the last few seconds */
	struct log_event_count total;
	bool has_missed_short_threads;
};

struct event_counts {
	ARRAY_MEMBERS(struct event_account);
	const struct log_event *events;
};

/* events must outlive it. */
MUST_CHECK struct error *event_counts_init(struct event_counts *counts,
					   const struct log_event *events, size_t event_count);
void event_counts_release(struct event_counts *counts);

static inline void event_counts_add_sample(struct event_counts *counts, uint32_t event,
					   uint64_t period)
{
	counts->items[event].sampled_since_reading += period;
}

/* What the kernel counted since the last reading of a leader. Its `sampled` is filled in here. */
void event_counts_add_reading(struct event_counts *counts, struct log_event_count reading);
/* True once: when the event first misses much of its target because threads end too soon. */
bool event_counts_newly_miss_short_threads(struct event_counts *counts, uint32_t event);

/* Writes the readings since the last call, for leaders and their members. */
MUST_CHECK struct error *event_counts_write(struct event_counts *counts, struct log_writer *log);
/* Starts the totals anew. */
void event_counts_reset(struct event_counts *counts);

void event_counts_list_gaps(const struct event_counts *counts, struct record_summary *summary);
