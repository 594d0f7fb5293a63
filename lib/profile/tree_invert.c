/*
 * A bottom-up tree can be far larger than the top-down one, so it is grown a level at a time, and
 * a branch is left as soon as it is too light. Each sampled node sends a climber towards the root.
 */
#include "profile/tree_growth.h"

struct climber {
	uint64_t order; /* what it is sorted by */
	uint32_t node;	/* of the top-down tree */
	struct weight weight;
};

/* Climbers that came by the same labels, and so are at one node of the new tree. */
struct party {
	struct climber *climbers;
	size_t count;
	uint32_t at;
};

struct inversion {
	const struct tree *source;
	const struct labels *labels;
	uint64_t least;
	struct tree *tree;
	ARRAY(struct climber) climbers;
	ARRAY(struct party) waiting;
};

static bool is_top(const struct inversion *inversion, uint32_t id)
{
	const struct tree_node *node = tree_node(inversion->source, id);

	if (node->depth != 1)
		return id == TREE_ROOT;

	enum grouping kind = labels_get(inversion->labels, node->label)->kind;

	return grouping_is_of_samples(kind) && kind != GROUPINGS;
}

/* Moves a party, all at one label, to its callers. Those who meet there go on as one. */
static struct error *climb(struct inversion *inversion, struct party party, struct weight weight)
{
	const struct tree *source = inversion->source;
	uint32_t label = tree_node(source, party.climbers[0].node)->label;
	struct party onward = { .climbers = party.climbers };

	TRY(tree_descend(inversion->tree, party.at, label, &onward.at));

	struct tree_node *reached = tree_edit(inversion->tree, onward.at);

	reached->total = weight;
	for (size_t i = 0; i < party.count; i++) {
		struct climber climber = party.climbers[i];
		const struct tree_node *node = tree_node(source, climber.node);

		reached->flags |= node->flags;
		climber.node = node->parent;
		if (is_top(inversion, climber.node))
			weight_add(&reached->self, climber.weight);
		else if (onward.count && onward.climbers[onward.count - 1].node == climber.node)
			weight_add(&onward.climbers[onward.count - 1].weight, climber.weight);
		else
			onward.climbers[onward.count++] = climber;
	}
	return onward.count ? ARRAY_PUSH(&inversion->waiting, onward) : NULL;
}

static struct error *split_by_label(struct inversion *inversion, struct party party)
{
	struct climber *climbers = party.climbers;

	for (size_t i = 0; i < party.count; i++)
		climbers[i].order = tree_node(inversion->source, climbers[i].node)->label;
	TRY(array_sort_by_key(climbers, party.count, sizeof(*climbers)));
	for (size_t first = 0, end = 0; first < party.count; first = end) {
		struct weight weight = { 0 };

		for (; end < party.count && climbers[end].order == climbers[first].order; end++)
			weight_add(&weight, climbers[end].weight);
		if (weight.amount >= inversion->least)
			TRY(climb(inversion,
				  (struct party){ climbers + first, end - first, party.at },
				  weight));
	}
	return NULL;
}

/* Sends off the climbers from all that lies under top, which is `at` in the new tree. */
static struct error *invert_under(struct inversion *inversion, uint32_t top, uint32_t at)
{
	const struct tree *source = inversion->source;
	uint32_t end = tree_skip(source, top);

	inversion->climbers.count = 0;
	for (uint32_t id = tree_next(source, top); id != end; id = tree_next(source, id))
		if (tree_node(source, id)->self.samples)
			TRY(ARRAY_PUSH(&inversion->climbers,
				       (struct climber){ 0, id, tree_node(source, id)->self }));
	TRY(split_by_label(inversion, (struct party){ inversion->climbers.items,
						      inversion->climbers.count, at }));
	while (inversion->waiting.count)
		TRY(split_by_label(inversion,
				   inversion->waiting.items[--inversion->waiting.count]));
	return NULL;
}

static struct error *invert(struct inversion *inversion)
{
	const struct tree *source = inversion->source;
	const struct tree_node *root = tree_node(source, TREE_ROOT);

	tree_edit(inversion->tree, TREE_ROOT)->total = root->total;
	if (!is_top(inversion, root->first_child))
		return invert_under(inversion, TREE_ROOT, TREE_ROOT);
	for (uint32_t top = root->first_child; top; top = tree_node(source, top)->next_sibling) {
		const struct tree_node *node = tree_node(source, top);
		uint32_t at;

		if (node->total.amount < inversion->least)
			break;
		TRY(tree_descend(inversion->tree, TREE_ROOT, node->label, &at));
		tree_edit(inversion->tree, at)->total = node->total;
		TRY(invert_under(inversion, top, at));
	}
	return NULL;
}

static void inversion_release(struct inversion *inversion)
{
	free(inversion->climbers.items);
	free(inversion->waiting.items);
	tree_cleanup(&inversion->tree);
}

struct error *tree_invert(const struct tree *tree, const struct labels *labels, uint64_t least,
			  struct tree **out)
{
	SCOPED(inversion) inversion = { .source = tree, .labels = labels, .least = least };

	TRY(tree_start(&inversion.tree));
	TRY(invert(&inversion));
	TRY(tree_link(inversion.tree));
	*out = TAKE(inversion.tree);
	return NULL;
}
