#include "perf/event.h"

#include <string.h>

void event_release(struct event *event)
{
	ARRAY_EACH(encoding, &event->encodings)
		free(encoding->cpus.items);
	free(event->encodings.items);
	free(event->name);
}

struct event_encoding *event_encoding_on(const struct event *event, uint32_t cpu)
{
	ARRAY_EACH(encoding, &event->encodings)
		if (!encoding->cpus.count || id_list_contains(&encoding->cpus, cpu))
			return encoding;
	return NULL;
}

struct event_encoding *event_encoding_for(const struct event *event, uint32_t pmu_type)
{
	ARRAY_EACH(encoding, &event->encodings)
		if (encoding->pmu_type == pmu_type)
			return encoding;
	return NULL;
}

void event_drop_encoding(struct event *event, struct event_encoding *encoding)
{
	if (!encoding)
		return;
	free(encoding->cpus.items);
	memmove(encoding, encoding + 1,
		(event->encodings.items + --event->encodings.count - encoding) * sizeof(*encoding));
}
