#include "profile/tree_growth.h"

/* An entry of the profile, and the node that its stack hangs under. */
struct placed_entry {
	uint64_t top;
	uint32_t entry;
};

/* Where a node of the catalog lies in the tree. It holds for the entries under one top node. */
struct placement {
	uint32_t top_plus_one;
	uint32_t node;
};

struct builder {
	const struct catalog *catalog;
	struct labels *labels;
	struct tree_options options;
	struct tree *tree;
	struct placement *placements;
	uint32_t *unplaced; /* room for the deepest stack */
};

static struct error *descend_frame(struct builder *builder, uint32_t frame, uint32_t *at)
{
	bool is_guess = catalog_frame(builder->catalog, frame)->flags & LOG_FRAME_GUESS;
	struct tree *tree = builder->tree;
	struct label_chain chain;

	TRY(labels_of_frame(builder->labels, frame, &chain));
	for (size_t level = chain.count; level-- > 0;) {
		uint32_t flags = is_guess ? TREE_GUESSED : 0;

		if (builder->options.folds_recursion &&
		    tree_node(tree, *at)->label == chain.ids[level]) {
			flags |= TREE_RECURSIVE;
		} else {
			flags |= level + 1 < chain.count ? TREE_INLINED : 0;
			TRY(tree_descend(tree, *at, chain.ids[level], at));
		}
		tree_edit(tree, *at)->flags |= flags;
	}
	return NULL;
}

static struct error *descend_stack_end(struct builder *builder, enum log_stack_end end,
				       uint32_t *at)
{
	uint32_t mark = LABEL_NONE;

	if (builder->options.marks_stack_ends)
		TRY(labels_of_stack_end(builder->labels, end, &mark));
	return mark == LABEL_NONE ? NULL : tree_descend(builder->tree, *at, mark, at);
}

/* Climbs only as far as the first caller that has its place, so each node is handled once. */
static struct error *place_stack(struct builder *builder, uint32_t top, uint32_t stack,
				 uint32_t *at)
{
	struct placement *placements = builder->placements;
	size_t count = 0;

	*at = top;
	for (uint32_t id = stack;; id = catalog_node(builder->catalog, id)->parent) {
		if (placements[id].top_plus_one == top + 1) {
			*at = placements[id].node;
			break;
		}
		builder->unplaced[count++] = id;
		if (id < LOG_FIRST_NODE)
			break;
	}
	while (count) {
		uint32_t id = builder->unplaced[--count];

		if (id < LOG_FIRST_NODE)
			TRY(descend_stack_end(builder, id, at));
		else
			TRY(descend_frame(builder, catalog_node(builder->catalog, id)->frame, at));
		placements[id] = (struct placement){ top + 1, *at };
	}
	return NULL;
}

static struct error *find_top(struct builder *builder, const struct profile_entry *entry,
			      uint32_t *top)
{
	uint32_t label;

	*top = TREE_ROOT;
	if (!grouping_is_of_samples(builder->options.top))
		return NULL;
	TRY(labels_of_sample(builder->labels, builder->options.top, entry, &label));
	return tree_descend(builder->tree, TREE_ROOT, label, top);
}

static struct error *add_entries(struct builder *builder, const struct profile *profile,
				 const struct selection *selection)
{
	AUTO_ARRAY ARRAY(struct placed_entry) entries = { 0 };

	TRY(ARRAY_RESERVE(&entries, profile->entries.count));
	for (uint32_t id = 0; id < profile->entries.count; id++) {
		uint32_t top;

		if (!selection_has(selection, profile_entry(profile, id)->event))
			continue;
		TRY(find_top(builder, profile_entry(profile, id), &top));
		entries.items[entries.count++] = (struct placed_entry){ top, id };
	}
	TRY(array_sort_by_key(entries.items, entries.count, sizeof(*entries.items)));
	ARRAY_EACH(placed, &entries) {
		const struct profile_entry *entry = profile_entry(profile, placed->entry);
		uint32_t leaf;

		TRY(place_stack(builder, placed->top, entry->stack, &leaf));
		weight_add(&tree_edit(builder->tree, leaf)->self,
			   selection_weigh(selection, entry->weight));
	}
	return NULL;
}

static void sum_totals(struct tree *tree)
{
	for (uint32_t id = tree->nodes.count - 1; id != TREE_ROOT; id--) {
		struct tree_node *node = tree_edit(tree, id);

		weight_add(&node->total, node->self);
		weight_add(&tree_edit(tree, node->parent)->total, node->total);
	}
}

struct error *tree_create(const struct profile *profile, const struct selection *selection,
			  struct labels *labels, struct tree_options options, struct tree **out)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE struct placement *placements = calloc(catalog->nodes.count, sizeof(*placements));
	AUTO_FREE uint32_t *unplaced = malloc((LOG_DEEPEST_STACK + 1) * sizeof(*unplaced));
	AUTO(tree) *tree = NULL;

	TRY_ALLOC(placements && unplaced);
	TRY(tree_start(&tree));

	struct builder builder = { catalog, labels, options, tree, placements, unplaced };

	TRY(add_entries(&builder, profile, selection));
	sum_totals(tree);
	TRY(tree_link(tree));
	*out = TAKE(tree);
	return NULL;
}

uint32_t tree_skip(const struct tree *tree, uint32_t id)
{
	while (id != TREE_ROOT && !tree_node(tree, id)->next_sibling)
		id = tree_node(tree, id)->parent;
	return tree_node(tree, id)->next_sibling;
}

uint32_t tree_next(const struct tree *tree, uint32_t id)
{
	uint32_t child = tree_node(tree, id)->first_child;

	return child ? child : tree_skip(tree, id);
}
