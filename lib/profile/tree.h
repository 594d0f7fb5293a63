/* Call trees. They can be very deep: walk them with tree_next, never by recursion. */
#pragma once

#include "profile/labels.h"
#include "profile/selection.h"

enum {
	TREE_ROOT = 0 /* it has no label; as a child or a sibling, it means none */
};

/* Set if they hold for any of a node's samples. */
enum {
	TREE_INLINED = 1,
	TREE_GUESSED = 2,
	TREE_RECURSIVE = 4, /* calls to itself were folded into it */
};

/* A parent has a lower id than its children, which are linked heaviest first. */
struct tree_node {
	uint32_t parent;
	uint32_t label;
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t depth; /* the root's is 0 */
	uint32_t flags;
	struct weight self;
	struct weight total;
};

struct tree {
	ARRAY(struct tree_node) nodes;
	struct siblings siblings;
};

/* All zeroes gives the stacks as they are. */
struct tree_options {
	/* A grouping of samples adds a first level, above the stacks. Others add none. */
	enum grouping top;
	bool marks_stack_ends; /* stacks that did not reach the root hang under a mark */
	bool folds_recursion;  /* a function that calls itself directly is one node */
	/* A node with a smaller amount gets no children: their weight counts as its own. */
	uint64_t least;
};

/* From callers down to callees, with inlined functions as nodes. */
MUST_CHECK struct error *tree_create(const struct profile *profile,
				     const struct selection *selection, struct labels *labels,
				     struct tree_options options, struct tree **out);
/*
 * Turns a tree bottom up: first what was sampled, then its callers. A level of threads, processes
 * or CPUs stays on top. Nodes whose amount is below `least` are left out.
 */
MUST_CHECK struct error *tree_invert(const struct tree *tree, const struct labels *labels,
				     uint64_t least, struct tree **out);
void tree_destroy(struct tree *tree);
DEFINE_AUTO(tree)

static inline const struct tree_node *tree_node(const struct tree *tree, uint32_t id)
{
	return &tree->nodes.items[id];
}

/* The child of parent that has this label, or TREE_ROOT. */
uint32_t tree_child(const struct tree *tree, uint32_t parent, uint32_t label);

/* Depth first: `for (id = tree_next(t, TREE_ROOT); id; id = tree_next(t, id))`. */
uint32_t tree_next(const struct tree *tree, uint32_t id);
/* The same, but past all that lies under id. */
uint32_t tree_skip(const struct tree *tree, uint32_t id);
