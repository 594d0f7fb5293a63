#include "perf/event_table.h"

#include <ctype.h>
#include <string.h>

void event_table_release(struct event_table *table)
{
	free(table->items);
	arena_release(&table->arena);
}

struct error *event_table_add(struct event_table *table, struct table_event entry)
{
	const char **texts[] = { &entry.name, &entry.description, &entry.pmu, &entry.terms,
				 &entry.scale };

	if (table->count == EVENT_TABLE_MOST_EVENTS)
		return error_hint(
			error_create("%s:%u: too many events", entry.path ?: "", entry.line),
			"the tables of one processor may have %d", EVENT_TABLE_MOST_EVENTS);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (*texts[i])
			TRY_ALLOC(*texts[i] = arena_strdup(&table->arena, *texts[i]));
	return ARRAY_PUSH(table, entry);
}

static int fold(char letter)
{
	return letter == ':' ? '.' : tolower((unsigned char)letter);
}

bool event_names_match(const char *a, const char *b)
{
	for (; fold(*a) == fold(*b); a++, b++)
		if (!*a)
			return true;
	return false;
}

static struct error *encode_entry(const struct table_event *entry, const struct pmu *pmu,
				  struct event *event)
{
	char *unit;

	if (!entry->terms)
		return error_hint(
			error_create("%s needs a counter or register that is not supported",
				     entry->name),
			"if this kernel has terms for it, write them out: %s/TERM=VALUE,.../",
			pmu->name);
	TRY(pmu_encode(pmu, entry->terms, event));
	event->table_period = MAX(event->table_period, entry->period);
	if (entry->scale) {
		event->scale = strtod(entry->scale, &unit);
		snprintf(event->unit, sizeof(event->unit), "%s", unit);
	}
	return NULL;
}

struct error *event_table_encode(const struct event_table *table, const struct pmus *pmus,
				 const char *name, struct event *event)
{
	const struct table_event *found = NULL;

	ARRAY_EACH(entry, table) {
		if (!event_names_match(entry->name, name))
			continue;
		found = entry;
		ARRAY_EACH(pmu, pmus) {
			if (!pmu_is_called(pmu, entry->pmu) || event_encoding_for(event, pmu->type))
				continue;

			struct error *error = encode_entry(entry, pmu, event);

			TRY(entry->path ? error_context(error, "%s:%u", entry->path, entry->line)
					: error);
		}
	}
	if (found && !event->encodings.count)
		return error_hint(
			error_create("%s needs the PMU '%s', which this machine lacks", name,
				     found->pmu),
			"its PMUs are the folders in /sys/bus/event_source/devices; a virtual machine has few or none");
	return NULL;
}
