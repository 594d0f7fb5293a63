/* The page for two profiles: it has no timeline, and its colours show what grew and shrank. */
#pragma once

#include <stdint.h>

#include "export/notes.h"

#define FLAME_NO_PARENT UINT32_MAX

/* A box. Its weights are its own: those of its children are added when it is drawn. */
struct flame_node {
	uint32_t parent;    /* a lower index, or FLAME_NO_PARENT */
	const char *name;   /* untrusted; siblings of one name and object are merged */
	const char *object; /* a path, or NULL for a box that is no function, such as a thread */
	uint64_t self;	    /* after the change */
	uint64_t self_before;
};

struct flame_graph {
	const char *title;    /* untrusted */
	const char *subtitle; /* untrusted; may be NULL */
	const char *unit;     /* of the weights: "ns" is shown as time, any other as it is */
	const struct page_notes *notes;
	const struct flame_node *nodes;
	size_t node_count;
};

MUST_CHECK struct error *flamegraph_write(const struct flame_graph *graph, FILE *stream);
