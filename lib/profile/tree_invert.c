/*
 * A bottom-up tree can be far larger than the top-down one, so it is grown a level at a time, and
 * a branch is left as soon as it is too light. A cursor walks from each sampled node to the root.
 */
#include "profile/tree_edit.h"

struct caller_cursor {
	uint64_t order; /* what it is sorted by */
	uint32_t node;	/* of the top-down tree */
	struct weight weight;
};

/* Cursors that came by the same labels, and so are at one node of the new tree. */
struct cursor_group {
	struct caller_cursor *cursors;
	size_t count;
	uint32_t at;
};

struct inversion {
	const struct tree *source;
	const struct labels *labels;
	uint64_t least;
	struct tree *tree;
	ARRAY(struct caller_cursor) cursors;
	ARRAY(struct cursor_group) waiting;
};

static bool is_top(const struct inversion *inversion, uint32_t id)
{
	const struct tree_node *node = tree_node(inversion->source, id);

	if (node->depth != 1)
		return id == TREE_ROOT;

	enum grouping kind = labels_get(inversion->labels, node->label)->kind;

	return grouping_is_of_samples(kind);
}

/* Moves a group, all at one label, to its callers. Cursors that meet there are merged. */
static struct error *climb(struct inversion *inversion, struct cursor_group group,
			   struct weight weight)
{
	const struct tree *source = inversion->source;
	uint32_t label = tree_node(source, group.cursors[0].node)->label;
	struct cursor_group onward = { .cursors = group.cursors };

	TRY(tree_descend(inversion->tree, group.at, label, &onward.at));

	struct tree_node *reached = tree_edit(inversion->tree, onward.at);

	reached->total = weight;
	for (size_t i = 0; i < group.count; i++) {
		struct caller_cursor cursor = group.cursors[i];
		const struct tree_node *node = tree_node(source, cursor.node);

		reached->flags |= node->flags;
		cursor.node = node->parent;
		if (is_top(inversion, cursor.node))
			weight_add(&reached->self, cursor.weight);
		else if (onward.count && onward.cursors[onward.count - 1].node == cursor.node)
			weight_add(&onward.cursors[onward.count - 1].weight, cursor.weight);
		else
			onward.cursors[onward.count++] = cursor;
	}
	return onward.count ? ARRAY_PUSH(&inversion->waiting, onward) : NULL;
}

static struct error *split_by_label(struct inversion *inversion, struct cursor_group group)
{
	struct caller_cursor *cursors = group.cursors;

	for (size_t i = 0; i < group.count; i++)
		cursors[i].order = tree_node(inversion->source, cursors[i].node)->label;
	TRY(array_sort_by_key(cursors, group.count, sizeof(*cursors)));
	for (size_t first = 0, end = 0; first < group.count; first = end) {
		struct weight weight = { 0 };

		for (; end < group.count && cursors[end].order == cursors[first].order; end++)
			weight_add(&weight, cursors[end].weight);
		if (weight.amount >= inversion->least)
			TRY(climb(inversion,
				  (struct cursor_group){ cursors + first, end - first, group.at },
				  weight));
	}
	return NULL;
}

/* Inverts all that lies under top, which is `at` in the new tree. */
static struct error *invert_under(struct inversion *inversion, uint32_t top, uint32_t at)
{
	const struct tree *source = inversion->source;
	uint32_t end = tree_skip(source, top);

	inversion->cursors.count = 0;
	for (uint32_t id = tree_next(source, top); id != end; id = tree_next(source, id))
		if (tree_node(source, id)->self.samples)
			TRY(ARRAY_PUSH(
				&inversion->cursors,
				(struct caller_cursor){ 0, id, tree_node(source, id)->self }));
	TRY(split_by_label(inversion, (struct cursor_group){ inversion->cursors.items,
							     inversion->cursors.count, at }));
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
	free(inversion->cursors.items);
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
