#include "profile/flat.h"

/* Tells, during a depth-first walk, whether a key is also on the way from the root to a node. */
struct nesting {
	struct id_map path;	 /* by depth: the node */
	struct id_map outermost; /* by key: the last node that had it and was not nested */
};

static void nesting_release(struct nesting *nesting)
{
	free(nesting->path.items);
	free(nesting->outermost.items);
}

/* Adds a node's total to the sum for its key, unless a node above it has done so. */
static struct error *add_once(struct nesting *nesting, const struct tree *tree, uint32_t id,
			      uint32_t key, struct weight *sum)
{
	const struct tree_node *node = tree_node(tree, id);

	if (node->depth >= nesting->path.count)
		TRY(ARRAY_RESIZE(&nesting->path, node->depth + 1));
	if (key >= nesting->outermost.count)
		TRY(ARRAY_RESIZE(&nesting->outermost, key + 1));
	nesting->path.items[node->depth] = id;

	uint32_t outer = nesting->outermost.items[key];
	uint32_t outer_depth = tree_node(tree, outer)->depth;

	if (outer && outer_depth < node->depth && nesting->path.items[outer_depth] == outer)
		return NULL;
	nesting->outermost.items[key] = id;
	weight_add(sum, node->total);
	return NULL;
}

void flat_release(struct flat *flat)
{
	free(flat->items);
	*flat = (struct flat){ 0 };
}

static int compare_rows(const void *first, const void *second, void *labels)
{
	const struct flat_row *a = first, *b = second;
	int order = COMPARE(b->self.amount, a->self.amount);

	if (!order)
		order = COMPARE(b->total.amount, a->total.amount);
	if (!order)
		order = strcmp(labels_get(labels, a->label)->name,
			       labels_get(labels, b->label)->name);
	return order ? order : COMPARE(a->label, b->label);
}

/* Turns rows that are numbered by label into the finished table. */
static void finish_rows(struct flat *flat, const struct labels *labels)
{
	size_t kept = 0;

	flat->whole = (struct weight){ 0 };
	flat->unresolved = 0;
	for (uint32_t label = 0; label < flat->count; label++) {
		struct flat_row row = flat->items[label];

		if (!row.total.samples)
			continue;
		row.label = label;
		weight_add(&flat->whole, row.self);
		flat->unresolved += labels_get(labels, label)->is_unresolved ? row.self.samples : 0;
		flat->items[kept++] = row;
	}
	flat->count = kept;
	if (kept)
		qsort_r(flat->items, kept, sizeof(*flat->items), compare_rows, (void *)labels);
}

struct error *flat_of_tree(struct flat *flat, const struct tree *tree, const struct labels *labels)
{
	SCOPED(nesting) nesting = { 0 };

	flat->count = 0;
	TRY(ARRAY_RESIZE(flat, labels_count(labels)));
	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);
		struct flat_row *row = &flat->items[node->label];

		weight_add(&row->self, node->self);
		TRY(add_once(&nesting, tree, id, node->label, &row->total));
	}
	finish_rows(flat, labels);
	return NULL;
}

/* Threads, processes and CPUs call nothing, so no frame needs a name. */
static struct error *flat_of_samples(struct flat *flat, const struct profile *profile,
				     const struct selection *selection, struct labels *labels)
{
	flat->count = 0;
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		uint32_t label;

		if (!selection_has(selection, entry->event))
			continue;
		TRY(labels_of_self(labels, entry, &label));
		if (label >= flat->count)
			TRY(ARRAY_RESIZE(flat, label + 1));
		weight_add(&flat->items[label].self, selection_weigh(selection, entry->weight));
		flat->items[label].total = flat->items[label].self;
	}
	finish_rows(flat, labels);
	return NULL;
}

struct error *flat_of_profile(struct flat *flat, const struct profile *profile,
			      const struct selection *selection, struct labels *labels)
{
	struct tree_options options = { .folds_recursion = true };
	AUTO(tree) *tree = NULL;

	if (grouping_is_of_samples(labels_grouping(labels)))
		return flat_of_samples(flat, profile, selection, labels);
	TRY(tree_create(profile, selection, labels, options, &tree));
	return flat_of_tree(flat, tree, labels);
}

void calls_release(struct calls *calls)
{
	free(calls->items);
	*calls = (struct calls){ 0 };
}

static int compare_calls(const void *first, const void *second)
{
	const struct call *a = first, *b = second;
	int order = COMPARE(b->weight.amount, a->weight.amount);

	if (!order)
		order = COMPARE(a->caller, b->caller);
	return order ? order : COMPARE(a->callee, b->callee);
}

struct error *calls_of_tree(struct calls *calls, const struct tree *tree)
{
	SCOPED(table) pairs = TABLE_OF(uint32_t[2], struct call);
	SCOPED(nesting) nesting = { 0 };

	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);
		struct call call = { tree_node(tree, node->parent)->label, node->label };
		uint32_t pair;

		TRY(table_intern(&pairs, &call, &pair, NULL));
		TRY(add_once(&nesting, tree, id, pair,
			     &((struct call *)table_row(&pairs, pair))->weight));
	}
	calls->count = 0;
	for (size_t pair = 0; pair < pairs.count; pair++) {
		const struct call *call = table_row(&pairs, pair);

		if (call->caller != LABEL_NONE)
			TRY(ARRAY_PUSH(calls, *call));
	}
	ARRAY_SORT(calls, compare_calls);
	return NULL;
}
