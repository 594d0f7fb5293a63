/* One JSON file of events: Intel's perfmon, Arm's telemetry, or perf's pmu-events layout. */
#pragma once

#include "perf/cpu_id.h"
#include "perf/event_table.h"

struct vendor_file {
	const char *path; /* must outlive the table */
	const struct cpu_id *id;
	const char *core; /* the PMU of the events that have no Unit */
	/* The machine has several kinds of core, and nothing says which of them Intel's file is
	 * for. */
	bool is_core_unknown;
	/* What ArchStdEvent refers to, after vendor_json_sort; NULL if that was not found. */
	const struct event_table *standard;
};

/*
 * Adds the events in text, which ends with a zero byte after `size`. A file that holds only
 * metrics, or says that it is for another processor, adds none. Errors start "PATH:LINE".
 */
MUST_CHECK struct error *vendor_json_parse(const struct vendor_file *file, const char *text,
					   size_t size, struct event_table *table);
void vendor_json_sort(struct event_table *standard);
