#include "perf/known_events.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "perf/generic.h"
#include "perf/pmu.h"
#include "perf/tracepoint.h"

enum {
	MOST_SUGGESTIONS = 3,
	LONGEST_COMPARED = 128,
};

void known_events_release(struct known_events *known)
{
	free(known->items);
	arena_release(&known->arena);
}

/* Copies the name and the description, and the PMU's name. */
static struct error *add_entry(struct known_events *known, struct known_event entry)
{
	TRY_ALLOC(entry.name = arena_strdup(&known->arena, entry.name));
	TRY_ALLOC(entry.description = arena_strdup(&known->arena, entry.description));
	TRY_ALLOC(entry.pmu = arena_strdup(&known->arena, entry.pmu));
	return ARRAY_PUSH(known, entry);
}

struct error *known_events_add_generic(struct known_events *known)
{
	static const char *const kinds[] = { [PERF_TYPE_HARDWARE] = "hardware",
					     [PERF_TYPE_SOFTWARE] = "software",
					     [PERF_TYPE_HW_CACHE] = "cache" };
	struct generic_event event;

	for (size_t i = 0; generic_at(i, &event); i++)
		TRY(add_entry(known,
			      (struct known_event){ event.name, event.alias, kinds[event.type], "",
						    event.description }));
	return NULL;
}

static struct error *add_pmu_events(struct known_events *known, const struct pmu *pmu)
{
	SCOPED(sysfs_names) events = { 0 };
	SCOPED(buffer) terms = { 0 };
	char name[2 * NAME_MAX + 3];

	TRY(pmu_list_events(pmu, &events));
	ARRAY_EACH(event, &events) {
		if (!error_absent(file_read(&terms, "%s/events/%s", pmu->path, *event)))
			continue;
		snprintf(name, sizeof(name), "%s/%s/", pmu->name, *event);
		TRY(add_entry(known, (struct known_event){ name, NULL, "pmu", pmu->name,
							   trim_in_place((char *)terms.bytes) }));
	}
	return NULL;
}

struct error *known_events_add_sysfs(struct known_events *known, const char *sysfs,
				     const char *name)
{
	SCOPED(pmus) pmus = { 0 };

	TRY(pmus_load(sysfs, false, &pmus));
	ARRAY_EACH(pmu, &pmus)
		if (!name || pmu_is_called(pmu, name))
			TRY(add_pmu_events(known, pmu));
	return NULL;
}

struct error *known_events_add_tracepoints(struct known_events *known, const char *sysfs)
{
	SCOPED(sysfs_names) systems = { 0 };
	char name[2 * NAME_MAX + 2];

	TRY(tracepoints_list(sysfs, NULL, &systems));
	ARRAY_EACH(system, &systems) {
		SCOPED(sysfs_names) events = { 0 };

		TRY(tracepoints_list(sysfs, *system, &events));
		ARRAY_EACH(event, &events) {
			snprintf(name, sizeof(name), "%s:%s", *system, *event);
			TRY(add_entry(known,
				      (struct known_event){ name, NULL, "tracepoint", "", "" }));
		}
	}
	return NULL;
}

struct error *known_events_add_table(struct known_events *known, const struct event_table *table,
				     const char *name)
{
	ARRAY_EACH(entry, table)
		if (!name || strcasecmp(entry->pmu, name) == 0)
			TRY(add_entry(known,
				      (struct known_event){ entry->name, NULL, "processor",
							    entry->pmu, entry->description }));
	return NULL;
}

static int fold(char letter)
{
	return letter == '_' ? '-' : letter == '.' ? ':' : tolower((unsigned char)letter);
}

/* Levenshtein's distance, ignoring letter case, and taking _ for - and . for :. */
static size_t distance(const char *a, const char *b, size_t b_length)
{
	size_t row[LONGEST_COMPARED + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			size_t replaced = diagonal + (fold(*a) != fold(b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

struct name_suggestions {
	const char *wanted;
	size_t limit; /* the largest distance that is still suggested; nearer names lower it */
	size_t count;
	char names[MOST_SUGGESTIONS][LONGEST_COMPARED + 1];
};

/* Suggests `name` if its `length` bytes at `part` are near enough to what was typed. */
static void consider(struct name_suggestions *nearest, const char *name, const char *part,
		     size_t length)
{
	size_t wanted_length = strlen(nearest->wanted);

	if (strlen(name) > LONGEST_COMPARED || length > wanted_length + nearest->limit ||
	    wanted_length > length + nearest->limit)
		return;

	size_t found = distance(nearest->wanted, part, length);

	if (found < nearest->limit) {
		nearest->limit = found;
		nearest->count = 0;
	}
	for (size_t i = 0; i < nearest->count; i++)
		if (event_names_match(nearest->names[i], name))
			return;
	if (found == nearest->limit && nearest->count < MOST_SUGGESTIONS)
		snprintf(nearest->names[nearest->count++], LONGEST_COMPARED + 1, "%s", name);
}

static void consider_entry(struct name_suggestions *nearest, const struct known_event *entry)
{
	const char *slash = strchr(entry->name, '/');
	char masked[2 * LONGEST_COMPARED];

	consider(nearest, entry->name, entry->name, strlen(entry->name));
	if (entry->alias)
		consider(nearest, entry->alias, entry->alias, strlen(entry->alias));
	if (slash)
		consider(nearest, entry->name, slash + 1, strlen(slash) - 2);
	for (size_t i = 0; i < entry->mask_count; i++) {
		snprintf(masked, sizeof(masked), "%s:%s", entry->name, entry->masks[i].name);
		consider(nearest, masked, masked, strlen(masked));
	}
}

char *known_events_nearest(const struct known_events *known, const char *name)
{
	struct name_suggestions nearest = { .wanted = name, .limit = 1 + strlen(name) / 4 };

	ARRAY_EACH(entry, known)
		consider_entry(&nearest, entry);
	if (nearest.count == 3)
		return text_format("%s, %s or %s", nearest.names[0], nearest.names[1],
				   nearest.names[2]);
	if (nearest.count == 2)
		return text_format("%s or %s", nearest.names[0], nearest.names[1]);
	return nearest.count ? strdup(nearest.names[0]) : NULL;
}
