/*
 * Debian 13's libelf.a calls these wrappers of tsearch, but does not hold them. For build-static.
 */
#define _GNU_SOURCE
#include <search.h>

typedef int comparison(const void *, const void *);

/* libelf's tree begins with its root. The lock that may follow is unused. */
void eu_search_tree_init(void **root)
{
	*root = 0;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
}

void *eu_tsearch(const void *key, void **root, comparison *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison *compare)
{
	return tdelete(key, root, compare);
}
