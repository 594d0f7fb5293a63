#include "profile/topdown_columns.h"

#include <math.h>

struct error *topdown_groups_find(const struct catalog *catalog, const struct selection *selection,
				  struct topdown_sampled_groups *out)
{
	for (uint32_t id = 0; id < catalog->events.count; id++) {
		const struct log_event *member = &catalog->events.items[id];
		size_t event;
		const struct topdown_model *model = topdown_model_of_event(member->name, &event);

		if (!model || !selection_has(selection, member->leader))
			continue;
		if (!out->count || out->items[out->count - 1].model != model) {
			/*
			 * Logs of different processors share the leader, which mixes their cycles.
			 */
			ARRAY_EACH(group, out)
				if (group->leader == member->leader) {
					out->count = 0;
					return NULL;
				}
			TRY(ARRAY_PUSH(out,
				       (struct topdown_sampled_group){
					       model, member->leader, { member->leader + 1 } }));
		}
		out->items[out->count - 1].events[event] = id + 1;
	}
	return NULL;
}

double topdown_groups_percent(const struct topdown_sampled_groups *groups, enum topdown_node node,
			      const uint64_t *amounts)
{
	double sum = 0, cycles = 0;

	ARRAY_EACH(group, groups) {
		struct topdown_counts counts = topdown_counts_none();
		struct topdown_shares shares;

		for (size_t i = 0; i < TOPDOWN_MOST_EVENTS; i++)
			if (group->events[i])
				counts.values[i] = (double)amounts[group->events[i] - 1];
		if (!topdown_evaluate(group->model, &counts, 1, &shares) ||
		    isnan(shares.percent[node]))
			continue;
		sum += shares.percent[node] * (double)amounts[group->leader];
		cycles += (double)amounts[group->leader];
	}
	return cycles ? sum / cycles : NAN;
}
