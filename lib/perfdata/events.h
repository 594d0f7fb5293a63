/* The events of a perf.data file as those of a log. */
#pragma once

#include "perfdata/metadata.h"
#include "sampler/sampler.h"

struct converted_events {
	size_t count;
	struct log_event described[LOG_MOST_EVENTS];
	struct sampler_event sampled[LOG_MOST_EVENTS];
	/* By the file's numbering. SAMPLER_NO_EVENT for one that only tracks mappings. */
	uint32_t places[LOG_MOST_EVENTS];
};

/* What it fills in points into metadata, which must get no more events. */
MUST_CHECK struct error *events_convert(struct metadata *metadata, struct converted_events *out);
/* "auto", "fp" or "none": the nearest to how their stacks were recorded. */
const char *events_unwind_mode(const struct converted_events *events);
