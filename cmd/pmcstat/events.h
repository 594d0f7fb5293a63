/* Events as FreeBSD spells them. */
#pragma once

#include "pmcstat/request.h"

/* Adds the one event of NAME[,QUALIFIER]... to an empty list, under the NAME that was typed. */
MUST_CHECK struct error *events_parse(const char *spec, struct event_list *list);

/* That event. A top-down metric comes after the leader that it was given. */
static inline struct event *events_named(const struct event_list *list)
{
	return &list->items[list->count - 1];
}

/* -L and -u, for the events and the words of the request, or else for all. */
MUST_CHECK struct error *events_print(const struct pmcstat_request *request, FILE *stream);
