#pragma once

#include "perf/event.h"
#include "perf/syscall.h"

/* Works out why perf_event_open gave that errno value, and what the user can do about it. */
NEW_ERROR struct error *perf_explain_refusal(const struct event *event,
					     const struct perf_event_attr *attr,
					     const struct perf_place *place, int code);
