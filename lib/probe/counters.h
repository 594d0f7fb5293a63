/* A thread that opens counters for each of the target's threads when its probes ask for them. */
#pragma once

#include "perf/event.h"
#include "probe/tracer.h"

struct thread_counters;

/* Fails at once if an event cannot be counted. tracer and events must outlive the result. */
MUST_CHECK struct error *thread_counters_create(const struct tracer *tracer,
						const struct event_list *events,
						struct thread_counters **out);
void thread_counters_destroy(struct thread_counters *counters);
DEFINE_AUTO(thread_counters)
