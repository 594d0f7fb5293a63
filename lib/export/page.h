/*
 * The web page of view, export and diff: the files in export/page/, followed by a profile for their
 * script to show. The typedef Header in page/profile.js lists the members of its JSON.
 */
#pragma once

#include "base/json.h"
#include "base/names.h"
#include "export/page_samples.h"

enum {
	PAGE_ROOT = 0 /* the node above all stacks */
};

struct page_function {
	struct page_function_key {
		/* The object's number plus one, or 0 for a thread or a mark. */
		WITHOUT_PADDING(uint32_t name; uint32_t object;)
	} key;
};

struct page_node {
	struct page_node_key {
		WITHOUT_PADDING(uint32_t parent; uint32_t function;)
	} key;
	uint32_t charged; /* the node at or above it that tables charge a wait here to, or 0 */
};

struct page {
	struct names names, paths;
	ARRAY(const char *) object_kinds; /* by path */
	TABLE(struct page_function) functions;
	TABLE(struct page_node) nodes;
	struct page_samples samples; /* their stacks must be nodes when the page is written */
};

/* The page must be released even if this fails. */
MUST_CHECK struct error *page_init(struct page *page);
void page_release(struct page *page);

/* Equal names in objects of equal path are one function. path is "" if there is no object. */
MUST_CHECK struct error *page_add_function(struct page *page, const char *name, const char *path,
					   enum log_object_kind kind, uint32_t *id);
MUST_CHECK struct error *page_add_node(struct page *page, uint32_t parent, uint32_t function,
				       uint32_t *id);

/* Takes `description`, which holds the members of the header that `page` does not. */
MUST_CHECK struct error *page_write(struct page *page, json_t *description, FILE *stream);
