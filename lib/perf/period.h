/* How often an event occurs, as far as can be told before it is opened. */
#pragma once

#include "perf/event.h"

/*
 * A period that gives about 2,000 samples a second on a busy CPU: the SampleAfterValue of the
 * vendor's table, or else what Intel's tables give to events of its kind. 0 if nothing is known.
 */
uint64_t event_default_period(const struct event *event);

/* The samples a second to expect from one busy CPU at this period, to size the rings by. */
uint64_t event_sample_rate_hz(const struct event *event, uint64_t period);
