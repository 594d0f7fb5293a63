#include "profile/tree_growth.h"

struct ranked_node {
	uint64_t amount;
	uint32_t id;
};

struct error *tree_start(struct tree **out)
{
	AUTO(tree) *tree = NULL;
	uint32_t root;

	TRY_ALLOC(tree = malloc(sizeof(*tree)));
	tree->nodes = TABLE_OF(uint32_t[2], struct tree_node);
	TRY(table_intern(&tree->nodes, (uint32_t[]){ TREE_ROOT, LABEL_NONE }, &root, NULL));
	*out = TAKE(tree);
	return NULL;
}

void tree_destroy(struct tree *tree)
{
	table_release(&tree->nodes);
	free(tree);
}

struct error *tree_descend(struct tree *tree, uint32_t parent, uint32_t label, uint32_t *child)
{
	TRY(table_intern(&tree->nodes, (uint32_t[]){ parent, label }, child, NULL));
	tree_edit(tree, *child)->depth = tree_node(tree, parent)->depth + 1;
	return NULL;
}

struct error *tree_link(struct tree *tree)
{
	AUTO_ARRAY ARRAY(struct ranked_node) ranked = { 0 };

	TRY(ARRAY_RESERVE(&ranked, tree->nodes.count));
	for (uint32_t id = tree->nodes.count - 1; id != TREE_ROOT; id--)
		ranked.items[ranked.count++] =
			(struct ranked_node){ tree_node(tree, id)->total.amount, id };
	TRY(array_sort_by_key(ranked.items, ranked.count, sizeof(*ranked.items)));
	ARRAY_EACH(lightest, &ranked) {
		struct tree_node *node = tree_edit(tree, lightest->id);
		struct tree_node *parent = tree_edit(tree, node->parent);

		node->next_sibling = parent->first_child;
		parent->first_child = lightest->id;
	}
	return NULL;
}
