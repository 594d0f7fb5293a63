/* One event's name to its encodings. */
#pragma once

#include "perf/event.h"

/* Adds the event to the list. On failure it may be there half made, for the caller to release. */
MUST_CHECK struct error *event_list_add(struct event_list *list, const char *name, size_t leader);
/* Applies letters such as "u" or "kpp", and adds them to the name. */
MUST_CHECK struct error *event_modify(struct event *event, const char *letters);
/* If *name is one of FreeBSD's aliases, replaces it with what that means on this machine. */
MUST_CHECK struct error *event_resolve_alias(struct event_list *list, const char **name);
/* Whether the name is valid here, and a driver takes it. */
bool event_is_countable(struct event_list *list, const char *name);

/* From the flag or the environment; NULL if neither names any. */
const char *event_list_tables_path(const struct event_list *list);
/* Reads the vendor's tables and the built-in one into list->table, unless that has been done. */
MUST_CHECK struct error *event_list_load_table(struct event_list *list);
