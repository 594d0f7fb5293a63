/* The event that samples loads, with their addresses, levels and latencies. */
#pragma once

#include "perf/event.h"

/*
 * Adds it to `list`. Some Intel cores open it only in a group that another event leads, which is
 * then added to `auxiliary`. On a machine without one, the error says what to use instead.
 */
MUST_CHECK struct error *load_event_choose(struct event_list *list, struct event_list *auxiliary);
