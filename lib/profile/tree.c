#include "profile/tree_edit.h"

struct ranked_node {
	uint64_t amount;
	uint32_t id;
};

struct error *tree_start(struct tree **out)
{
	AUTO(tree) *tree = NULL;

	TRY_ALLOC(tree = calloc(1, sizeof(*tree)));
	TRY(ARRAY_PUSH(&tree->nodes, (struct tree_node){ .label = LABEL_NONE }));
	*out = TAKE(tree);
	return NULL;
}

void tree_destroy(struct tree *tree)
{
	free(tree->nodes.items);
	TABLE_RELEASE(&tree->siblings);
	free(tree);
}

struct error *tree_descend(struct tree *tree, uint32_t parent, uint32_t label, uint32_t *child)
{
	struct tree_node *above = tree_edit(tree, parent);
	uint32_t fresh = tree->nodes.count;

	TRY_ALLOC(fresh < UINT32_MAX);
	if (!above->first_child)
		*child = above->first_child = fresh;
	else if (tree_node(tree, above->first_child)->label == label)
		*child = above->first_child;
	else
		TRY(siblings_intern(&tree->siblings, parent, label, fresh, child));
	if (*child != fresh)
		return NULL;
	return ARRAY_PUSH(&tree->nodes,
			  (struct tree_node){ parent, label, .depth = above->depth + 1 });
}

uint32_t tree_child(const struct tree *tree, uint32_t parent, uint32_t label)
{
	const struct sibling *sibling =
		TABLE_FIND(&tree->siblings, ((struct sibling_key){ parent, label }));
	uint32_t id = sibling ? sibling->id : tree_node(tree, parent)->first_child;

	while (id && tree_node(tree, id)->label != label)
		id = tree_node(tree, id)->next_sibling;
	return id;
}

/* A node with one child is linked already. Other children are prepended, lightest first. */
struct error *tree_link(struct tree *tree)
{
	AUTO_ARRAY ARRAY(struct ranked_node) ranked = { 0 };

	TRY(ARRAY_RESERVE(&ranked, 2 * tree->siblings.count));
	for (size_t row = tree->siblings.count; row-- > 0;)
		ranked.items[ranked.count++].id = tree->siblings.items[row].id;
	for (size_t row = 0; row < tree->siblings.count; row++) {
		struct tree_node *parent =
			tree_edit(tree, tree_node(tree, ranked.items[row].id)->parent);

		if (parent->first_child)
			ranked.items[ranked.count++].id = parent->first_child;
		parent->first_child = TREE_ROOT;
	}
	ARRAY_EACH(each, &ranked)
		each->amount = tree_node(tree, each->id)->total.amount;
	TRY(array_sort_by_key(ranked.items, ranked.count, sizeof(*ranked.items)));
	ARRAY_EACH(lightest, &ranked) {
		struct tree_node *node = tree_edit(tree, lightest->id);
		struct tree_node *parent = tree_edit(tree, node->parent);

		node->next_sibling = parent->first_child;
		parent->first_child = lightest->id;
	}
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
