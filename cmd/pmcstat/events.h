/* Events as FreeBSD spells them. */
#pragma once

#include "pmcstat/request.h"

/* Adds the one event of NAME[,QUALIFIER]... to an empty list, under the NAME that was typed. */
MUST_CHECK struct error *events_parse(const char *spec, struct event_list *list);

/* -L and -u, for the events and the words of the request, or else for all. */
MUST_CHECK struct error *events_print(const struct request *request, FILE *stream);
