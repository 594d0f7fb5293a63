#include "perf/group.h"

#include <string.h>

#include "perf/encode.h"
#include "perf/pmu.h"
#include "perf/syscall.h"

/* The kernel's INTEL_TD_SLOTS, and INTEL_TD_METRIC_RETIRING with the seven that follow it. */
enum {
	SLOTS_CONFIG = 0x0400,
	METRIC_CONFIG = 0x8000,
	METRIC_MASK = 0xf8ff,
};

static bool is_on_core(const struct event *event)
{
	return event->encodings.items[0].is_core;
}

static bool has_core_code(const struct event_encoding *encoding, uint64_t mask, uint64_t config)
{
	return encoding->is_core && encoding->attr.type == encoding->pmu_type &&
	       (encoding->attr.config & mask) == config;
}

static bool is_slots(const struct event *event)
{
	return event->encodings.count == 1 &&
	       has_core_code(event->encodings.items, UINT64_MAX, SLOTS_CONFIG);
}

/* The encoding that opens only under slots, or NULL. */
static struct event_encoding *metric_encoding(const struct event *event, const struct pmus *cores)
{
	ARRAY_EACH(core, cores) {
		struct event_encoding *encoding = event_encoding_for(event, core->type);

		if (encoding && has_core_code(encoding, METRIC_MASK, METRIC_CONFIG) &&
		    pmu_has_event(core, "slots"))
			return encoding;
	}
	return NULL;
}

/* If every kind of core lacks it, opening it will say so. */
static void drop_lacking_cores(struct event *event)
{
	bool lacks[16] = { 0 };
	size_t count = MIN(event->encodings.count, COUNT_OF(lacks)), lacking = 0;

	for (size_t i = 0; count > 1 && i < count; i++)
		lacking += lacks[i] = perf_driver_lacks(&event->encodings.items[i].attr);
	for (size_t i = count; lacking < count && i-- > 0;)
		if (lacks[i])
			event_drop_encoding(event, &event->encodings.items[i]);
}

static bool all_exist_on(const struct event_list *list, size_t first, const struct pmu *core)
{
	for (const struct event *event = list->items + first; event < list->items + list->count;
	     event++)
		if (is_on_core(event) && !event_encoding_for(event, core->type))
			return false;
	return true;
}

/* Counts of one group are compared with each other, so they must be of the same cores. */
static struct error *confine_to_common_cores(struct event_list *list, size_t first,
					     const struct pmus *cores)
{
	size_t common = 0;

	ARRAY_EACH(core, cores)
		common += all_exist_on(list, first, core);
	if (!common)
		return error_hint(
			error_usage("no kind of core has all the events in the group of %s",
				    list->items[first].name),
			"make a group for each kind of core");
	ARRAY_EACH(core, cores) {
		if (all_exist_on(list, first, core))
			continue;
		for (struct event *event = list->items + first; event < list->items + list->count;
		     event++) {
			event_drop_encoding(event, event_encoding_for(event, core->type));
			event->lacks_some_cpus = true;
		}
	}
	return NULL;
}

static void move_to_earlier(struct event_list *list, size_t from, size_t to)
{
	struct event moved = list->items[from];

	memmove(list->items + to + 1, list->items + to, (from - to) * sizeof(moved));
	list->items[to] = moved;
}

static struct error *lead_with_slots(struct event_list *list, size_t first, size_t metric,
				     bool has_other_cores)
{
	const struct perf_event_attr *attr = &list->items[metric].encodings.items[0].attr;
	const char *levels = attr->exclude_kernel == attr->exclude_user ? NULL
			     : attr->exclude_kernel			? "u"
									: "k";
	size_t slots = first;

	while (slots < list->count && !is_slots(&list->items[slots]))
		slots++;
	if (slots == list->count) {
		TRY(event_list_add(list, "slots", first));
		list->items[slots].is_implied = true;
		list->items[slots].lacks_some_cpus = has_other_cores;
		if (levels)
			TRY(event_modify(&list->items[slots], levels));
	}
	move_to_earlier(list, slots, first);
	return NULL;
}

struct error *group_fit(struct event_list *list, size_t first)
{
	SCOPED(pmus) cores = { 0 };
	bool uses_cores = false;

	for (size_t i = first; i < list->count; i++)
		uses_cores |= is_on_core(&list->items[i]);
	if (!uses_cores)
		return NULL;
	TRY(pmus_load(list->sysfs, true, &cores));
	/* The kernel can be asked only about the real machine. */
	for (size_t i = first; i < list->count && !list->sysfs; i++)
		if (is_on_core(&list->items[i]) && !metric_encoding(&list->items[i], &cores))
			drop_lacking_cores(&list->items[i]);
	if (cores.count > 1)
		TRY(confine_to_common_cores(list, first, &cores));

	size_t metric = list->count;

	for (size_t i = first; i < list->count; i++) {
		list->items[i].is_topdown_metric = metric_encoding(&list->items[i], &cores);
		metric = list->items[i].is_topdown_metric ? i : metric;
	}
	return metric < list->count ? lead_with_slots(list, first, metric, cores.count > 1) : NULL;
}

static size_t group_end(const struct event_list *list, size_t leader)
{
	size_t end = leader + 1;

	while (end < list->count && list->items[end].leader == leader)
		end++;
	return end;
}

static uint64_t config_on(const struct event *event, const struct event_encoding *other)
{
	const struct event_encoding *encoding = event_encoding_for(event, other->pmu_type);

	return encoding ? encoding->attr.config : 0;
}

static bool can_join(const struct event_list *list, size_t earlier, size_t later)
{
	const struct event *events = list->items;
	const struct event_encoding *slots = events[later].encodings.items;
	const struct perf_event_attr *attr = &events[earlier].encodings.items[0].attr;

	if (events[earlier].leader != earlier || !is_slots(&events[earlier]) ||
	    attr->exclude_user != slots->attr.exclude_user ||
	    attr->exclude_kernel != slots->attr.exclude_kernel)
		return false;
	/* Each metric can be in a group only once. */
	for (size_t i = later + 1; i < group_end(list, later); i++) {
		if (!events[i].is_topdown_metric)
			return false;
		for (size_t j = earlier + 1; j < group_end(list, earlier); j++)
			if (config_on(&events[i], slots) == config_on(&events[j], slots))
				return false;
	}
	return events[earlier].is_implied || events[later].is_implied;
}

static void join(struct event_list *list, size_t earlier, size_t later)
{
	size_t to = group_end(list, earlier), end = group_end(list, later);
	struct event *events = list->items;

	events[earlier].is_implied &= events[later].is_implied;
	event_release(&events[later]);
	memmove(events + later, events + later + 1, (--list->count - later) * sizeof(*events));
	for (size_t from = later; from < end - 1; from++) {
		events[from].leader = earlier;
		move_to_earlier(list, from, to++);
	}
	/* The old indexes still tell the groups apart. */
	for (size_t leader = 0, next; leader < list->count; leader = next) {
		size_t old = events[leader].leader;

		for (next = leader; next < list->count && events[next].leader == old; next++)
			events[next].leader = leader;
	}
}

void groups_share_slots(struct event_list *list)
{
	for (size_t later = list->count; later-- > 1;) {
		if (list->items[later].leader != later || !is_slots(&list->items[later]))
			continue;
		for (size_t earlier = later; earlier-- > 0;)
			if (can_join(list, earlier, later)) {
				join(list, earlier, later);
				later = list->count;
				break;
			}
	}
}
