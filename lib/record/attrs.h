/* Every perf_event_attr that a recording opens. */
#pragma once

#include "record/events.h"

/* Fills in the attrs of each event. */
MUST_CHECK struct error *attrs_make(struct sampled_events *events,
				    const struct record_options *options, uint64_t ring_bytes);

/* A dummy event that gives a target's side-band records: MMAP2, COMM, FORK, EXIT and KSYMBOL. */
struct perf_event_attr attr_for_side_band(const struct sampled_events *events,
					  const struct sampling *sampling);
/* A dummy event that is enabled just when `leader` is, and so tells how long that should run. */
struct perf_event_attr attr_for_reference(const struct sampled_event *leader);
