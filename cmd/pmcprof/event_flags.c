#include "pmcprof/event_flags.h"

const struct flag event_tables_flags[] = {
	{ 0, "event-tables", "DIR", flag_text, 0, "also take event names from these JSON tables" },
	{ 0 },
};

struct error *event_flags_parse(const struct word_list *texts, struct event_list *list)
{
	ARRAY_EACH(text, texts)
		TRY(event_list_parse(list, *text));
	return NULL;
}
