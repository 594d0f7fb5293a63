/* How much of an event its samples stand for, and why the rest is missing. */
#pragma once

#include "log/records.h"

void log_event_count_add(struct log_event_count *sum, const struct log_event_count *more);

/* False for a log that has no counts: a perf.data file, or one from an older recorder. */
static inline bool log_event_count_is_known(const struct log_event_count *sum)
{
	return sum->count || sum->enabled_ns;
}

/*
 * The percentage, from 0 to 100, of the event's occurrences that the samples stand for. Without
 * counts it is the share of all samples that `totals` does not report as lost.
 */
double log_event_coverage(const struct log_event_count *sum, const struct log_totals *totals);

enum coverage_gap {
	COVERAGE_GAP_NONE, /* or too small to matter */
	COVERAGE_GAP_NEVER_SCHEDULED,
	COVERAGE_GAP_MULTIPLEXED,
	COVERAGE_GAP_CORE_TYPE,
	COVERAGE_GAP_LATE_OPEN,
	COVERAGE_GAP_SHORT_THREADS,
	COVERAGE_GAP_KERNEL_TIME,
	COVERAGE_GAP_UNSAMPLED,
	COVERAGE_GAP_HEAP,
};

/* The main reason why the coverage is under 90%. */
enum coverage_gap log_coverage_gap(const struct log_event *event,
				   const struct log_event_count *sum);

/* The cause and the cure, to follow "EVENT covers N%: ". NULL for COVERAGE_GAP_NONE. */
const char *coverage_gap_advice(enum coverage_gap gap);
