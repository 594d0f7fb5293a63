#include "profile/flat.h"

#include "profile/totals.h"

/* Detects recursion during a depth-first walk: whether an ancestor of a node has the same key. */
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

const char *const flat_order_names[] = { "self", "total", NULL };

struct flat_sorting {
	const struct labels *labels;
	enum flat_order order;
};

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct flat_sorting *sorting = context;
	const struct flat_row *a = first, *b = second;
	int by_self = COMPARE(b->self.amount, a->self.amount);
	int by_total = COMPARE(b->total.amount, a->total.amount);
	int order = sorting->order == SORT_SELF ? by_self ?: by_total : by_total ?: by_self;

	if (!order)
		order = strcmp(labels_get(sorting->labels, a->label)->name,
			       labels_get(sorting->labels, b->label)->name);
	return order ? order : COMPARE(a->label, b->label);
}

void flat_sort(struct flat *flat, const struct labels *labels, enum flat_order order)
{
	if (flat->count)
		qsort_r(flat->items, flat->count, sizeof(*flat->items), compare_rows,
			&(struct flat_sorting){ labels, order });
}

/* Turns rows that are numbered by label into the finished table. */
static void finish_rows(struct flat *flat, const struct labels *labels, enum flat_order order)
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
	flat_sort(flat, labels, order);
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
	finish_rows(flat, labels, SORT_SELF);
	return NULL;
}

static struct error *row_of(struct flat *flat, uint32_t label, struct flat_row **out)
{
	if (label >= flat->count)
		TRY(ARRAY_RESIZE(flat, label + 1));
	*out = &flat->items[label];
	return NULL;
}

/* Starts a table whose rows are numbered by label, with the self weights. */
static struct error *sum_self(struct flat *flat, const struct profile *profile,
			      const struct selection *selection, struct labels *labels)
{
	flat->count = 0;
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		struct flat_row *row;
		uint32_t label;

		if (!selection_has(selection, entry->event))
			continue;
		TRY(labels_of_self(labels, entry, &label));
		TRY(row_of(flat, label, &row));
		weight_add(&row->self, selection_weigh(selection, entry->weight));
	}
	return NULL;
}

static struct error *add_totals(struct flat *flat, const struct profile *profile,
				const struct selection *selection, struct labels *labels,
				const struct total_rule *rule)
{
	AUTO_ARRAY struct label_totals totals = { 0 };
	struct flat_row *row;

	TRY(totals_sum(&totals, profile, selection, labels, rule));
	for (uint32_t label = 0; label < totals.count; label++) {
		TRY(row_of(flat, label, &row));
		row->total = totals.items[label].weight;
		if (rule)
			row->self = totals.items[label].innermost;
	}
	return NULL;
}

struct error *flat_of_profile(struct flat *flat, const struct profile *profile,
			      const struct selection *selection, struct labels *labels)
{
	TRY(sum_self(flat, profile, selection, labels));
	/* Threads, processes and CPUs call nothing, so no frame needs a name. */
	if (grouping_is_of_samples(labels_grouping(labels))) {
		ARRAY_EACH(row, flat)
			row->total = row->self;
	} else {
		TRY(add_totals(flat, profile, selection, labels, NULL));
	}
	finish_rows(flat, labels, SORT_SELF);
	return NULL;
}

void neighbors_release(struct neighbors *neighbors)
{
	flat_release(&neighbors->matches);
	flat_release(&neighbors->callers);
	flat_release(&neighbors->callees);
}

static uint32_t caller_of_match(const void *is_match, uint32_t caller, uint32_t callee)
{
	const bool *matches = is_match;

	return matches[callee] && caller != LABEL_NONE && !matches[caller] ? caller : LABEL_NONE;
}

static uint32_t callee_of_match(const void *is_match, uint32_t caller, uint32_t callee)
{
	const bool *matches = is_match;

	return caller != LABEL_NONE && matches[caller] && !matches[callee] ? callee : LABEL_NONE;
}

struct error *neighbors_of_profile(struct neighbors *neighbors, const struct profile *profile,
				   const struct selection *selection, struct labels *labels,
				   const char *pattern)
{
	struct flat *matches = &neighbors->matches;
	AUTO_FREE bool *is_match = NULL;
	size_t kept = 0;

	TRY(flat_of_profile(matches, profile, selection, labels));
	TRY_ALLOC(is_match = calloc(labels_count(labels) + 1, sizeof(*is_match)));
	ARRAY_EACH(row, matches)
		if ((is_match[row->label] = labels_match(labels, row->label, pattern)))
			matches->items[kept++] = *row;
	matches->count = kept;
	flat_sort(matches, labels, SORT_TOTAL);
	neighbors->callers.count = neighbors->callees.count = 0;
	TRY(add_totals(&neighbors->callers, profile, selection, labels,
		       &(struct total_rule){ caller_of_match, is_match }));
	TRY(add_totals(&neighbors->callees, profile, selection, labels,
		       &(struct total_rule){ callee_of_match, is_match }));
	finish_rows(&neighbors->callers, labels, SORT_TOTAL);
	finish_rows(&neighbors->callees, labels, SORT_TOTAL);
	return NULL;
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

struct summed_call {
	struct sibling_key key; /* the labels of the caller and the callee */
	struct weight weight;
};

struct error *calls_of_tree(struct calls *calls, const struct tree *tree)
{
	AUTO_TABLE TABLE(struct summed_call) pairs = { 0 };
	SCOPED(nesting) nesting = { 0 };

	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);
		struct sibling_key key = { tree_node(tree, node->parent)->label, node->label };
		struct summed_call *pair;

		TRY(TABLE_INTERN(&pairs, key, &pair, NULL));
		TRY(add_once(&nesting, tree, id, pair - pairs.items, &pair->weight));
	}
	calls->count = 0;
	ARRAY_EACH(pair, &pairs)
		if (pair->key.parent != LABEL_NONE)
			TRY(ARRAY_PUSH(calls, (struct call){ pair->key.parent, pair->key.name,
							     pair->weight }));
	ARRAY_SORT(calls, compare_calls);
	return NULL;
}
