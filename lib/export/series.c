#include "export/series.h"

static bool has_event(const struct series *series, uint32_t event)
{
	for (size_t i = 0; i < series->count; i++)
		if (selection_has(&series->items[i], event))
			return true;
	return false;
}

static struct selection select_on_all_pmus(const struct catalog *catalog, uint32_t event,
					   enum weighing weighing)
{
	const char *name = catalog->hybrid_names[event];
	struct selection sum;

	if (name && error_absent(selection_find(catalog, name, weighing, &sum)) &&
	    selection_has(&sum, event))
		return sum;
	return selection_of(catalog, event, weighing);
}

void series_of_all(struct series *series, const struct profile *profile, enum weighing weighing)
{
	const struct catalog *catalog = profile->catalog;

	series->profile = profile;
	series->count = 0;
	for (uint32_t event = 0; event < catalog->events.count; event++)
		if (profile->by_event[event].samples && !has_event(series, event))
			series->items[series->count++] =
				select_on_all_pmus(catalog, event, weighing);
	if (!series->count && catalog->events.count)
		series->items[series->count++] = selection_of(catalog, 0, weighing);
}

struct error *node_weights_sum(struct node_weights *weights, const struct profile *profile,
			       const struct selection *selection)
{
	size_t count = profile->catalog->nodes.count;

	node_weights_release(weights);
	TRY_ALLOC(weights->self = calloc(count, sizeof(*weights->self)));
	TRY_ALLOC(weights->total = calloc(count, sizeof(*weights->total)));
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = profile_entry(profile, i);

		if (selection_has(selection, entry->event))
			weight_add(&weights->self[entry->stack],
				   selection_weigh(selection, entry->weight));
	}
	for (size_t node = count - 1; node >= LOG_FIRST_NODE; node--) {
		weight_add(&weights->total[node], weights->self[node]);
		weight_add(&weights->total[catalog_node(profile->catalog, node)->parent],
			   weights->total[node]);
	}
	return NULL;
}

void node_weights_release(struct node_weights *weights)
{
	free(TAKE(weights->self));
	free(TAKE(weights->total));
}
