/*
 * The stacks are first summed as they are, by address. The tree then grows from its root, and a
 * node's total is known before its callees are named, so what lies under a light node never is.
 */
#include "profile/tree_growth.h"

enum {
	NO_TWIG = 0 /* a root, which is in no list */
};

/* An entry of the profile, and the node of the tree that its stack hangs under. */
struct placed_entry {
	uint64_t top;
	uint32_t entry;
};

/* A node of the catalog, for the entries under one top node. */
struct twig {
	struct weight total;
	uint32_t first_child;
	uint32_t next;	      /* its sibling; later, the next that waits at the same node */
	uint32_t levels_left; /* of its frame's labels, those that are not in the tree yet */
	bool is_used;
};

struct builder {
	const struct catalog *catalog;
	struct labels *labels;
	struct tree_options options;
	struct tree *tree;
	struct twig *twigs;
	struct id_map used;    /* twigs, each after its parent */
	struct id_map waiting; /* by node of the tree: the first twig that has got that far */
};

static void builder_release(struct builder *builder)
{
	tree_cleanup(&builder->tree);
	free(builder->twigs);
	free(builder->used.items);
	free(builder->waiting.items);
}

static void reverse(uint32_t *ids, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		uint32_t id = ids[i];

		ids[i] = ids[count - 1 - i];
		ids[count - 1 - i] = id;
	}
}

/* Climbs only as far as the first caller that is in use, so each twig is handled once. */
static struct error *use_stack(struct builder *builder, uint32_t stack, struct weight weight)
{
	struct twig *twigs = builder->twigs;
	size_t first = builder->used.count;

	weight_add(&twigs[stack].total, weight);
	for (uint32_t id = stack; id >= LOG_FIRST_NODE && !twigs[id].is_used;) {
		uint32_t parent = catalog_node(builder->catalog, id)->parent;

		TRY(ARRAY_PUSH(&builder->used, id));
		twigs[id].is_used = true;
		twigs[id].next = twigs[parent].first_child;
		twigs[parent].first_child = id;
		id = parent;
	}
	if (builder->used.count > first)
		reverse(builder->used.items + first, builder->used.count - first);
	return NULL;
}

static void sum_twigs(struct builder *builder)
{
	for (size_t i = builder->used.count; i-- > 0;) {
		uint32_t id = builder->used.items[i];

		weight_add(&builder->twigs[catalog_node(builder->catalog, id)->parent].total,
			   builder->twigs[id].total);
	}
}

static void clear_twigs(struct builder *builder)
{
	ARRAY_EACH(id, &builder->used)
		builder->twigs[*id] = (struct twig){ 0 };
	memset(builder->twigs, 0, LOG_FIRST_NODE * sizeof(*builder->twigs));
	builder->used.count = 0;
}

/* Weight is a node's own until it is passed down to a child. */
static struct error *pass_down(struct builder *builder, uint32_t label, struct weight weight,
			       uint32_t *at)
{
	struct tree *tree = builder->tree;

	tree_edit(tree, *at)->self.samples -= weight.samples;
	tree_edit(tree, *at)->self.amount -= weight.amount;
	TRY(tree_descend(tree, *at, label, at));
	weight_add(&tree_edit(tree, *at)->self, weight);
	weight_add(&tree_edit(tree, *at)->total, weight);
	return *at < builder->waiting.count ? NULL
					    : ARRAY_RESIZE(&builder->waiting, tree->nodes.capacity);
}

/* Moves a twig on from a node, by the next of its labels. */
static struct error *advance(struct builder *builder, uint32_t id, uint32_t at)
{
	uint32_t frame = catalog_node(builder->catalog, id)->frame;
	uint32_t flags =
		catalog_frame(builder->catalog, frame)->flags & LOG_FRAME_GUESS ? TREE_GUESSED : 0;
	struct twig *twig = &builder->twigs[id];
	struct label_chain chain;

	TRY(labels_of_frame(builder->labels, frame, &chain));
	twig->levels_left = (twig->levels_left ?: chain.count) - 1;

	uint32_t label = chain.ids[twig->levels_left];

	if (builder->options.folds_recursion && tree_node(builder->tree, at)->label == label) {
		flags |= TREE_RECURSIVE;
	} else {
		flags |= twig->levels_left + 1 < chain.count ? TREE_INLINED : 0;
		TRY(pass_down(builder, label, twig->total, &at));
	}
	tree_edit(builder->tree, at)->flags |= flags;
	twig->next = builder->waiting.items[at];
	builder->waiting.items[at] = id;
	return NULL;
}

static struct error *advance_children(struct builder *builder, uint32_t id, uint32_t at)
{
	for (uint32_t child = builder->twigs[id].first_child, next; child != NO_TWIG;
	     child = next) {
		next = builder->twigs[child].next;
		TRY(advance(builder, child, at));
	}
	return NULL;
}

static struct error *grow_children(struct builder *builder, uint32_t at)
{
	while (builder->waiting.items[at] != NO_TWIG) {
		uint32_t id = builder->waiting.items[at];

		builder->waiting.items[at] = builder->twigs[id].next;
		if (builder->twigs[id].levels_left)
			TRY(advance(builder, id, at));
		else
			TRY(advance_children(builder, id, at));
	}
	return NULL;
}

static struct error *plant_root(struct builder *builder, enum log_stack_end end, uint32_t at)
{
	struct weight weight = builder->twigs[end].total;
	uint32_t mark = LABEL_NONE;

	weight_add(&tree_edit(builder->tree, at)->self, weight);
	weight_add(&tree_edit(builder->tree, at)->total, weight);
	if (builder->options.marks_stack_ends)
		TRY(labels_of_stack_end(builder->labels, end, &mark));
	if (mark != LABEL_NONE)
		TRY(pass_down(builder, mark, weight, &at));
	return advance_children(builder, end, at);
}

static struct error *grow_under(struct builder *builder, uint32_t top)
{
	struct tree *tree = builder->tree;
	uint32_t first = tree->nodes.count;

	sum_twigs(builder);
	for (uint32_t end = 0; end < LOG_STACK_ENDS; end++)
		if (builder->twigs[end].first_child != NO_TWIG)
			TRY(plant_root(builder, end, top));
	for (uint32_t at = first; at < tree->nodes.count; at++)
		if (tree_node(tree, at)->total.amount >= builder->options.least)
			TRY(grow_children(builder, at));
	clear_twigs(builder);
	return NULL;
}

static struct error *find_top(struct builder *builder, const struct profile_entry *entry,
			      uint32_t *top)
{
	uint32_t label;

	*top = TREE_ROOT;
	if (!grouping_is_of_samples(builder->options.top))
		return NULL;
	TRY(labels_of_sample(builder->labels, builder->options.top, entry, &label));
	return tree_descend(builder->tree, TREE_ROOT, label, top);
}

static struct error *add_entries(struct builder *builder, const struct profile *profile,
				 const struct selection *selection)
{
	AUTO_ARRAY ARRAY(struct placed_entry) entries = { 0 };

	TRY(ARRAY_RESERVE(&entries, profile->entries.count));
	for (uint32_t id = 0; id < profile->entries.count; id++) {
		uint32_t top;

		if (!selection_has(selection, profile_entry(profile, id)->event))
			continue;
		TRY(find_top(builder, profile_entry(profile, id), &top));
		entries.items[entries.count++] = (struct placed_entry){ top, id };
	}
	TRY(array_sort_by_key(entries.items, entries.count, sizeof(*entries.items)));
	for (size_t i = 0; i < entries.count; i++) {
		const struct profile_entry *entry = profile_entry(profile, entries.items[i].entry);

		TRY(use_stack(builder, entry->stack, selection_weigh(selection, entry->weight)));
		if (i + 1 == entries.count || entries.items[i + 1].top != entries.items[i].top)
			TRY(grow_under(builder, entries.items[i].top));
	}
	return NULL;
}

struct error *tree_create(const struct profile *profile, const struct selection *selection,
			  struct labels *labels, struct tree_options options, struct tree **out)
{
	SCOPED(builder) builder = { profile->catalog, labels, options };

	TRY_ALLOC(builder.twigs = calloc(profile->catalog->nodes.count, sizeof(*builder.twigs)));
	TRY(tree_start(&builder.tree));
	TRY(add_entries(&builder, profile, selection));
	tree_edit(builder.tree, TREE_ROOT)->total = selection_total(selection, profile);
	TRY(tree_link(builder.tree));
	*out = TAKE(builder.tree);
	return NULL;
}

uint32_t tree_skip(const struct tree *tree, uint32_t id)
{
	while (id != TREE_ROOT && !tree_node(tree, id)->next_sibling)
		id = tree_node(tree, id)->parent;
	return tree_node(tree, id)->next_sibling;
}

uint32_t tree_next(const struct tree *tree, uint32_t id)
{
	uint32_t child = tree_node(tree, id)->first_child;

	return child ? child : tree_skip(tree, id);
}
