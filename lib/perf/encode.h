/* One event's name to its encodings. */
#pragma once

#include "perf/event.h"

/* Fills in all of event but its leader. The caller releases it, on failure too. */
MUST_CHECK struct error *event_encode(const char *sysfs, const char *name, struct event *event);
/* Applies letters such as "u" or "kpp", and adds them to the name. */
MUST_CHECK struct error *event_modify(struct event *event, const char *letters);
