/* Changes to a tree, for tree_build.c and tree_invert.c. */
#pragma once

#include "profile/tree.h"

/* A tree that has only its root. */
MUST_CHECK struct error *tree_start(struct tree **out);
/* Finds or adds a child. The nodes may move. */
MUST_CHECK struct error *tree_descend(struct tree *tree, uint32_t parent, uint32_t label,
				      uint32_t *child);
/* Links the children of every node, once their totals are known. */
MUST_CHECK struct error *tree_link(struct tree *tree);

static inline struct tree_node *tree_edit(struct tree *tree, uint32_t id)
{
	return &tree->nodes.items[id];
}
