/*
 * Most nodes of a tree of stacks have one child. So a node points to its first, and only the
 * others are hashed: that is a row for each distinct stack, and not for each of its frames.
 */
#pragma once

#include "base/table.h"

struct sibling {
	uint32_t parent;
	uint32_t key;
	uint32_t id;
};

static inline struct table siblings_empty(void)
{
	return TABLE_OF(uint32_t[2], struct sibling);
}

/* Gives the id of the child that has this key, which is `fresh` if there was none. */
MUST_CHECK static inline struct error *siblings_intern(struct table *siblings, uint32_t parent,
						       uint32_t key, uint32_t fresh, uint32_t *id)
{
	uint32_t row;
	bool is_new;

	TRY(table_intern(siblings, (uint32_t[]){ parent, key }, &row, &is_new));

	struct sibling *sibling = table_row(siblings, row);

	if (is_new)
		sibling->id = fresh;
	*id = sibling->id;
	return NULL;
}
