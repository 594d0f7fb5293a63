#include "tui/event_choices.h"

static bool is_first_of_hybrid(const struct catalog *catalog, size_t event)
{
	const char *name = catalog->hybrid_names[event];

	for (size_t earlier = 0; name && earlier < event; earlier++)
		if (catalog->hybrid_names[earlier] && !strcmp(catalog->hybrid_names[earlier], name))
			return false;
	return name != NULL;
}

static bool find_choice(const struct catalog *catalog, uint32_t index, struct selection *out)
{
	size_t count = catalog->events.count;

	if (index < count) {
		*out = selection_of(catalog, index, WEIGH_EVENTS);
		return true;
	}
	index -= count;
	for (size_t event = 0; event < count; event++)
		if (is_first_of_hybrid(catalog, event) && index-- == 0)
			return error_absent(selection_find(catalog, catalog->hybrid_names[event],
							   WEIGH_EVENTS, out));
	return index == 0 &&
	       error_absent(selection_find(catalog, SELECTION_WALL, WEIGH_EVENTS, out));
}

uint32_t event_choices_count(const struct catalog *catalog)
{
	uint32_t count = catalog->events.count;
	struct selection selection;

	while (find_choice(catalog, count, &selection))
		count++;
	return count;
}

struct selection event_choices_get(const struct profile *totals, const char *name, uint32_t *index)
{
	const struct catalog *catalog = totals->catalog;
	struct selection selection, other;

	if (find_choice(catalog, *index, &selection))
		return selection;
	if (!error_absent(selection_choose(totals, name, WEIGH_EVENTS, &selection)) &&
	    !error_absent(selection_choose(totals, NULL, WEIGH_EVENTS, &selection)))
		selection = selection_of(catalog, 0, WEIGH_EVENTS);
	for (*index = 0; find_choice(catalog, *index, &other); ++*index)
		if (memcmp(other.members, selection.members, sizeof(other.members)) == 0)
			break;
	return selection;
}
