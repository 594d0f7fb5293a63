/*
 * The children of a tree's nodes, by parent and key. Most nodes of a tree of stacks have one child,
 * which its users find without this table, so it has a row for each distinct stack at most.
 */
#pragma once

#include "base/table.h"

struct sibling_key {
	WITHOUT_PADDING(uint32_t parent; uint32_t name;) /* the name is a frame or a label */
};

struct sibling {
	struct sibling_key key;
	uint32_t id;
};

struct siblings {
	TABLE_MEMBERS(struct sibling);
};

/* Gives the id of the child that has this name, which is `fresh` if there was none. */
MUST_CHECK static inline struct error *siblings_intern(struct siblings *siblings, uint32_t parent,
						       uint32_t name, uint32_t fresh, uint32_t *id)
{
	struct sibling *sibling;
	bool is_new;

	TRY(TABLE_INTERN(siblings, ((struct sibling_key){ parent, name }), &sibling, &is_new));
	if (is_new)
		sibling->id = fresh;
	*id = sibling->id;
	return NULL;
}
