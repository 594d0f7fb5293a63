/*
 * The stacks are visited one after another, and only the frames in which two neighbours differ are
 * left and entered. A label's total is what was visited between entering and leaving it.
 */
#include "profile/totals.h"

enum {
	/* Sorting the stacks pays only if they share their nodes more often than this. */
	VISITS_PER_NODE = 2
};

struct ordered_entry {
	uint64_t order;
	uint32_t entry;
};

struct ordered_entries {
	ARRAY_MEMBERS(struct ordered_entry);
};

/* One function of the current stack. */
struct open_call {
	uint32_t node;
	uint32_t label;
	uint32_t counted; /* the label that the rule chose */
};

struct total_walk {
	const struct catalog *catalog;
	struct labels *labels;
	const struct total_rule *rule;
	struct label_totals *totals;
	struct weight visited;
	ARRAY(struct open_call) path; /* from the root */
	struct id_map entered;	      /* the nodes that the next stack adds, innermost first */
};

static void total_walk_release(struct total_walk *walk)
{
	free(walk->path.items);
	free(walk->entered.items);
}

/* Sorts the entries depth first, by where each node's subtree ends in that order. */
static struct error *sort_depth_first(struct ordered_entries *entries,
				      const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE uint32_t *numbers = NULL;

	TRY_ALLOC(numbers = calloc(catalog->nodes.count, sizeof(*numbers)));
	/* First each node's number is how many nodes are under it... */
	for (size_t id = catalog->nodes.count; id-- > LOG_FIRST_NODE;)
		numbers[catalog_node(catalog, id)->parent] += numbers[id] + 1;
	/* ...and then the position of its next child, which ends up past its subtree. */
	for (uint32_t id = 0, next_root = 0; id < catalog->nodes.count; id++) {
		uint32_t *next = id < LOG_FIRST_NODE ? &next_root
						     : &numbers[catalog_node(catalog, id)->parent];
		uint32_t size = numbers[id] + 1;

		numbers[id] = *next + 1;
		*next += size;
	}
	ARRAY_EACH(each, entries)
		each->order = numbers[profile_entry(profile, each->entry)->stack];
	free(TAKE(numbers));
	return array_sort_by_key(entries->items, entries->count, sizeof(*entries->items));
}

static struct error *enter(struct total_walk *walk, uint32_t node)
{
	struct label_chain chain;

	TRY(labels_of_frame(walk->labels, catalog_node(walk->catalog, node)->frame, &chain));
	for (size_t level = chain.count; level-- > 0;) {
		struct open_call call = { node, chain.ids[level], chain.ids[level] };

		if (walk->rule)
			call.counted = walk->rule->choose(
				walk->rule->context,
				walk->path.count ? walk->path.items[walk->path.count - 1].label
						 : LABEL_NONE,
				call.label);
		TRY(ARRAY_PUSH(&walk->path, call));
		if (call.counted == LABEL_NONE)
			continue;
		if (call.counted >= walk->totals->count)
			TRY(ARRAY_RESIZE(walk->totals, call.counted + 1));

		struct label_total *total = &walk->totals->items[call.counted];

		/* Modulo 2^64: leaving adds what has been visited by then. */
		if (total->depth++ == 0) {
			total->weight.samples -= walk->visited.samples;
			total->weight.amount -= walk->visited.amount;
		}
	}
	return NULL;
}

static void leave(struct total_walk *walk)
{
	uint32_t counted = walk->path.items[--walk->path.count].counted;

	if (counted != LABEL_NONE && --walk->totals->items[counted].depth == 0)
		weight_add(&walk->totals->items[counted].weight, walk->visited);
}

/* A parent has the lower id, so of two different nodes the higher cannot be the common caller. */
static struct error *move_to(struct total_walk *walk, uint32_t stack)
{
	for (;;) {
		uint32_t top = walk->path.count ? walk->path.items[walk->path.count - 1].node : 0;

		if (top > stack) {
			leave(walk);
		} else if (top < stack && stack >= LOG_FIRST_NODE) {
			TRY(ARRAY_PUSH(&walk->entered, stack));
			stack = catalog_node(walk->catalog, stack)->parent;
		} else {
			break;
		}
	}
	while (walk->entered.count)
		TRY(enter(walk, walk->entered.items[--walk->entered.count]));
	return NULL;
}

struct error *totals_sum(struct label_totals *totals, const struct profile *profile,
			 const struct selection *selection, struct labels *labels,
			 const struct total_rule *rule)
{
	SCOPED(total_walk) walk = { profile->catalog, labels, rule, totals };
	AUTO_ARRAY struct ordered_entries entries = { 0 };
	uint64_t frames = 0;

	totals->count = 0;
	for (uint32_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (!selection_has(selection, entry->event))
			continue;
		TRY(ARRAY_PUSH(&entries, (struct ordered_entry){ .entry = id }));
		frames += catalog_node(profile->catalog, entry->stack)->depth;
	}
	if (frames > VISITS_PER_NODE * profile->catalog->nodes.count)
		TRY(sort_depth_first(&entries, profile));
	ARRAY_EACH(each, &entries) {
		const struct profile_entry *entry = profile_entry(profile, each->entry);
		struct weight weight = selection_weigh(selection, entry->weight);

		TRY(move_to(&walk, entry->stack));
		weight_add(&walk.visited, weight);

		uint32_t innermost =
			walk.path.count ? walk.path.items[walk.path.count - 1].counted : LABEL_NONE;

		if (innermost != LABEL_NONE)
			weight_add(&totals->items[innermost].innermost, weight);
	}
	return move_to(&walk, 0);
}
