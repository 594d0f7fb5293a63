/* What the commands that name events share. */
#pragma once

#include "cli/flags.h"
#include "perf/event.h"

/* --event-tables. It fills a `const char *`, which belongs in event_list.tables. */
extern const struct flag event_tables_flags[];

/* Adds the events of each -e. Call it once all flags are read, as --event-tables may come last. */
MUST_CHECK struct error *event_flags_parse(const struct word_list *texts, struct event_list *list);
