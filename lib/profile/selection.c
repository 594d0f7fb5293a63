#include "profile/selection.h"

#include <strings.h>

#include "base/buffer.h"
#include "log/coverage.h"

#define BLANKS " \t\r\n"
#define MODIFIERS "ukhpPGHIDSWe"

const char *const weighing_names[] = { "events", "samples", NULL };

struct event_matches {
	size_t count;
	uint32_t first;
};

static void add_member(struct selection *selection, uint32_t event)
{
	selection->members[event / 64] |= UINT64_C(1) << event % 64;
	selection->is_sum |= event != selection->event;
}

struct selection selection_of(const struct catalog *catalog, uint32_t event, enum weighing weighing)
{
	const struct log_event *chosen = &catalog->events.items[event];
	struct selection selection = {
		.name = chosen->name,
		.unit = weighing == WEIGH_SAMPLES ? LOG_UNIT_EVENTS : chosen->unit,
		.weighing = weighing,
		.event = event,
	};

	add_member(&selection, event);
	return selection;
}

/* An event together with the same event on the other kinds of core, if the log has them. */
static struct selection select_on_all_cores(const struct catalog *catalog, uint32_t event,
					    enum weighing weighing)
{
	const char *common = catalog->hybrid_names[event];
	struct selection selection = selection_of(catalog, event, weighing);

	for (uint32_t id = 0; common && id < catalog->events.count; id++)
		if (id != event && catalog->hybrid_names[id] == common) {
			add_member(&selection, id);
			selection.name = common;
		}
	return selection;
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

static struct event_matches match_events(const struct catalog *catalog, const char *name,
					 size_t length, size_t (*measure)(const char *))
{
	struct event_matches matches = { 0 };

	for (size_t id = catalog->events.count; id-- > 0;) {
		const char *known = catalog->events.items[id].name;

		if (measure(known) == length && strncasecmp(known, name, length) == 0)
			matches = (struct event_matches){ matches.count + 1, id };
	}
	return matches;
}

/* Whole names win over those that match without their modifiers. */
static struct event_matches find_events(const struct catalog *catalog, const char *name,
					size_t length)
{
	struct event_matches whole = match_events(catalog, name, length, strlen);

	if (whole.count)
		return (struct event_matches){ 1, whole.first };
	return match_events(catalog, name, length, selection_bare_length);
}

/* Counts the events that `name` stands for without their PMU, those of all cores as one. */
static struct event_matches find_hybrid_events(const struct catalog *catalog, const char *name,
					       size_t length)
{
	struct event_matches matches = { 0 };

	for (uint32_t id = 0; id < catalog->events.count; id++) {
		const char *known = catalog->hybrid_names[id];

		if (!known || strncasecmp(known, name, length) != 0)
			continue;
		if (!known[length])
			return (struct event_matches){ 1, id };
		if (selection_bare_length(known) != length)
			continue;
		if (!matches.count)
			matches = (struct event_matches){ 1, id };
		else if (known != catalog->hybrid_names[matches.first])
			matches.count++;
	}
	return matches;
}

static struct event_matches find_named(const struct catalog *catalog, const char *name)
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
	struct event_matches waiting = find_named(catalog, LOG_OFF_CPU_EVENT);
	struct event_matches runnable = find_named(catalog, LOG_RUN_QUEUE_EVENT);
	struct event_matches running = find_named(catalog, "cpu-clock");

	if (!running.count)
		running = find_named(catalog, "task-clock");
	if (!waiting.count || !running.count)
		return error_hint(
			error_create("wall time is CPU time plus off-cpu, and the log has no %s",
				     waiting.count ? "cpu-clock or task-clock" : LOG_OFF_CPU_EVENT),
			"record with --off-cpu -e cpu-clock");
	*out = selection_of(catalog, running.first, weighing);
	out->name = SELECTION_WALL;
	add_member(out, waiting.first);
	if (runnable.count)
		add_member(out, runnable.first);
	return NULL;
}

struct error *selection_find(const struct catalog *catalog, const char *name,
			     enum weighing weighing, struct selection *out)
{
	name += strspn(name, BLANKS);

	size_t length = strlen(name);

	while (length && strchr(BLANKS, name[length - 1]))
		length--;

	struct event_matches matches = find_events(catalog, name, length);

	if (matches.count == 1) {
		*out = selection_of(catalog, matches.first, weighing);
		return NULL;
	}
	if (!matches.count && (matches = find_hybrid_events(catalog, name, length)).count == 1) {
		*out = select_on_all_cores(catalog, matches.first, weighing);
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
		*out = select_on_all_cores(catalog, event % catalog->events.count, weighing);
	else
		*out = (struct selection){ .name = "no event", .weighing = weighing };
	return NULL;
}

struct weight selection_total(const struct selection *selection, const struct profile *profile)
{
	struct weight total = { 0 };

	for (uint32_t event = 0; event < profile->catalog->events.count; event++)
		if (selection_has(selection, event))
			weight_add(&total, profile->by_event[event]);
	return selection_weigh(selection, total);
}

double selection_coverage(const struct selection *selection, const struct profile *profile,
			  const struct log_totals *totals)
{
	const struct catalog *catalog = profile->catalog;
	double sampled = 0, occurred = 0, lowest = 100;

	for (uint32_t event = 0; event < catalog->events.count; event++) {
		double coverage = log_event_coverage(&catalog->event_counts[event], totals);
		double amount = (double)profile->by_event[event].amount;

		if (!selection_has(selection, event))
			continue;
		lowest = MIN(lowest, coverage);
		sampled += amount;
		occurred += coverage > 0 ? amount / coverage : 0;
	}
	return selection->is_sum && occurred > 0 ? MIN(sampled / occurred, 100) : lowest;
}

/* Events of different units are made comparable by counting each in its own mean periods. */
static double period_weight(const struct selection *selection, const struct profile *profile,
			    const struct profile_entry *entry)
{
	struct weight all = profile->by_event[entry->event];

	if (!all.amount)
		return (double)entry->weight.samples;
	if (selection)
		return (double)entry->weight.amount;
	return (double)entry->weight.amount * (double)all.samples / (double)all.amount;
}

struct stack_ends selection_count_ends(const struct selection *selection,
				       const struct profile *profile)
{
	struct stack_ends ends = { 0 };
	double all = 0;

	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		enum log_stack_end end = catalog_node(profile->catalog, entry->stack)->end;

		if (!selection_counts(selection, profile->catalog, entry->event))
			continue;
		ends.samples[end] += entry->weight.samples;
		ends.percent[end] += period_weight(selection, profile, entry);
	}
	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		all += ends.percent[end];
	for (size_t end = 0; all > 0 && end < LOG_STACK_ENDS; end++)
		ends.percent[end] = 100 * (ends.percent[end] / all);
	return ends;
}
