#include "profile/selection.h"

#include <strings.h>

#include "base/buffer.h"

#define BLANKS " \t\r\n"
#define MODIFIERS "ukhpPGHIDSWe"

const char *const weighing_names[] = { "events", "samples", NULL };

struct matches {
	size_t count;
	uint32_t first;
};

struct selection selection_of(const struct catalog *catalog, uint32_t event, enum weighing weighing)
{
	const struct log_event *chosen = &catalog->events.items[event];

	return (struct selection){
		.name = chosen->name,
		.unit = weighing == WEIGH_SAMPLES ? LOG_UNIT_EVENTS : chosen->unit,
		.weighing = weighing,
		.event = event,
		.added_event = event,
	};
}

size_t selection_bare_length(const char *name)
{
	size_t bare = strlen(name);

	for (size_t at = bare; at > 1; at--) {
		char letter = name[at - 1];

		if (letter == '/')
			return at;
		if (letter == ':')
			bare = at - 1;
		else if (!strchr(MODIFIERS, letter))
			break;
	}
	return bare;
}

static struct matches match_events(const struct catalog *catalog, const char *name, size_t length,
				   size_t (*measure)(const char *))
{
	struct matches matches = { 0 };

	for (size_t id = catalog->events.count; id-- > 0;) {
		const char *known = catalog->events.items[id].name;

		if (measure(known) == length && strncasecmp(known, name, length) == 0)
			matches = (struct matches){ matches.count + 1, id };
	}
	return matches;
}

/* Whole names win over those that match without their modifiers. */
static struct matches find_events(const struct catalog *catalog, const char *name, size_t length)
{
	struct matches whole = match_events(catalog, name, length, strlen);

	if (whole.count)
		return (struct matches){ 1, whole.first };
	return match_events(catalog, name, length, selection_bare_length);
}

static struct matches find_named(const struct catalog *catalog, const char *name)
{
	return find_events(catalog, name, strlen(name));
}

static struct error *with_events_listed(struct error *error, const struct catalog *catalog)
{
	SCOPED(buffer) list = { 0 };

	ARRAY_EACH(event, &catalog->events) {
		if (list.size)
			buffer_append(&list, ", ", 2);
		buffer_append(&list, event->name, strlen(event->name));
	}
	if (!list.size || list.failed)
		return error;
	return error_hint(error, "its events are: %.*s", (int)list.size, (const char *)list.bytes);
}

static struct error *select_wall(const struct catalog *catalog, enum weighing weighing,
				 struct selection *out)
{
	struct matches waiting = find_named(catalog, LOG_OFF_CPU_EVENT);
	struct matches running = find_named(catalog, "cpu-clock");

	if (!running.count)
		running = find_named(catalog, "task-clock");
	if (!waiting.count || !running.count)
		return error_hint(
			error_create("wall time is CPU time plus off-cpu, and the log has no %s",
				     waiting.count ? "cpu-clock or task-clock" : LOG_OFF_CPU_EVENT),
			"record with --off-cpu -e cpu-clock");
	*out = selection_of(catalog, running.first, weighing);
	out->name = SELECTION_WALL;
	out->added_event = waiting.first;
	return NULL;
}

struct error *selection_find(const struct catalog *catalog, const char *name,
			     enum weighing weighing, struct selection *out)
{
	name += strspn(name, BLANKS);

	size_t length = strlen(name);

	while (length && strchr(BLANKS, name[length - 1]))
		length--;

	struct matches matches = find_events(catalog, name, length);

	if (matches.count == 1) {
		*out = selection_of(catalog, matches.first, weighing);
		return NULL;
	}
	if (length == strlen(SELECTION_WALL) && strncasecmp(name, SELECTION_WALL, length) == 0)
		return select_wall(catalog, weighing, out);
	return with_events_listed(error_create("the log has %s event '%.*s'",
					       matches.count ? "more than one" : "no", (int)length,
					       name),
				  catalog);
}

struct error *selection_choose(const struct profile *profile, const char *name,
			       enum weighing weighing, struct selection *out)
{
	const struct catalog *catalog = profile->catalog;
	uint32_t event = 0;

	if (name)
		return selection_find(catalog, name, weighing, out);
	while (event < catalog->events.count && !profile->by_event[event].samples)
		event++;
	if (catalog->events.count)
		*out = selection_of(catalog, event % catalog->events.count, weighing);
	else
		*out = (struct selection){ .name = "no event", .weighing = weighing };
	return NULL;
}

struct weight selection_total(const struct selection *selection, const struct profile *profile)
{
	struct weight total = profile->by_event[selection->event];

	if (selection->added_event != selection->event)
		weight_add(&total, profile->by_event[selection->added_event]);
	return selection_weigh(selection, total);
}

static bool is_selected(const struct selection *selection, const struct profile_entry *entry)
{
	return !selection || selection_has(selection, entry->event);
}

void selection_stack_ends(const struct selection *selection, const struct profile *profile,
			  uint64_t samples[LOG_STACK_ENDS])
{
	memset(samples, 0, LOG_STACK_ENDS * sizeof(*samples));
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (is_selected(selection, entry))
			samples[catalog_node(profile->catalog, entry->stack)->end] +=
				entry->weight.samples;
	}
}

struct error *selection_unresolved(const struct selection *selection, const struct profile *profile,
				   uint64_t *samples)
{
	enum {
		UNASKED,
		NAMED,
		UNRESOLVED
	};
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint8_t *by_frame = NULL;

	*samples = 0;
	TRY_ALLOC(by_frame = calloc(catalog->frames.count + 1, sizeof(*by_frame)));
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		uint32_t frame = catalog_node(catalog, entry->stack)->frame;
		struct symbol_place place;

		if (!is_selected(selection, entry))
			continue;
		if (by_frame[frame] == UNASKED) {
			TRY(symbolizer_resolve(catalog->symbolizer, *catalog_frame(catalog, frame),
					       SYMBOL_FUNCTION, &place));
			by_frame[frame] = place.is_unresolved ? UNRESOLVED : NAMED;
		}
		*samples += by_frame[frame] == UNRESOLVED ? entry->weight.samples : 0;
	}
	return NULL;
}
