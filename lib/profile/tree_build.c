/*
 * Builds a top-down tree. The stacks are first summed as they are, by address, and the tree then
 * grows from its root. A node's total is thus known before its callees are named, and the frames
 * under a node that is too light to show are never resolved.
 */
#include "profile/tree_edit.h"

enum {
	NO_STACK = 0 /* a root, which is in no list */
};

/* An entry of the profile, and the node of the tree that its stack hangs under. */
struct placed_entry {
	uint64_t top;
	uint32_t entry;
};

/* A node of the catalog, for the entries under one top node. */
struct summed_stack {
	struct weight total;
	uint32_t first_child;
	uint32_t next;	      /* its sibling; later, the next that waits at the same node */
	uint32_t levels_left; /* of its frame's labels, those that are not in the tree yet */
	bool is_used;
};

struct tree_builder {
	const struct catalog *catalog;
	struct labels *labels;
	struct tree_options options;
	struct tree *tree;
	struct summed_stack *stacks;
	struct id_map used;    /* stacks, each after its parent */
	struct id_map waiting; /* by node of the tree: the first stack that has got that far */
};

static void tree_builder_release(struct tree_builder *builder)
{
	tree_cleanup(&builder->tree);
	free(builder->stacks);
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

/* Marks the nodes of a stack as used. It stops at the first marked one, so each is seen once. */
static struct error *use_stack(struct tree_builder *builder, uint32_t stack, struct weight weight)
{
	struct summed_stack *stacks = builder->stacks;
	size_t first = builder->used.count;

	weight_add(&stacks[stack].total, weight);
	for (uint32_t id = stack; id >= LOG_FIRST_NODE && !stacks[id].is_used;) {
		uint32_t parent = catalog_node(builder->catalog, id)->parent;

		TRY(ARRAY_PUSH(&builder->used, id));
		stacks[id].is_used = true;
		stacks[id].next = stacks[parent].first_child;
		stacks[parent].first_child = id;
		id = parent;
	}
	if (builder->used.count > first)
		reverse(builder->used.items + first, builder->used.count - first);
	return NULL;
}

static void sum_stacks(struct tree_builder *builder)
{
	for (size_t i = builder->used.count; i-- > 0;) {
		uint32_t id = builder->used.items[i];

		weight_add(&builder->stacks[catalog_node(builder->catalog, id)->parent].total,
			   builder->stacks[id].total);
	}
}

static void clear_stacks(struct tree_builder *builder)
{
	ARRAY_EACH(id, &builder->used)
		builder->stacks[*id] = (struct summed_stack){ 0 };
	memset(builder->stacks, 0, LOG_FIRST_NODE * sizeof(*builder->stacks));
	builder->used.count = 0;
}

/* Moves weight from a node's self to one of its children, and steps to that child. */
static struct error *pass_down(struct tree_builder *builder, uint32_t label, struct weight weight,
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

/* Puts the next label of a catalog node's frame into the tree, under `at`. */
static struct error *advance(struct tree_builder *builder, uint32_t id, uint32_t at)
{
	uint32_t frame = catalog_node(builder->catalog, id)->frame;
	struct summed_stack *stack = &builder->stacks[id];
	struct label_chain chain;

	TRY(labels_of_frame(builder->labels, frame, &chain));
	stack->levels_left = (stack->levels_left ?: chain.count) - 1;

	uint32_t label = chain.ids[stack->levels_left];
	uint32_t flags = labels_get(builder->labels, label)->is_guess ? TREE_GUESSED : 0;

	if (builder->options.folds_recursion && tree_node(builder->tree, at)->label == label) {
		flags |= TREE_RECURSIVE;
	} else {
		flags |= stack->levels_left + 1 < chain.count ? TREE_INLINED : 0;
		TRY(pass_down(builder, label, stack->total, &at));
	}
	tree_edit(builder->tree, at)->flags |= flags;
	stack->next = builder->waiting.items[at];
	builder->waiting.items[at] = id;
	return NULL;
}

static struct error *advance_children(struct tree_builder *builder, uint32_t id, uint32_t at)
{
	for (uint32_t child = builder->stacks[id].first_child, next; child != NO_STACK;
	     child = next) {
		next = builder->stacks[child].next;
		TRY(advance(builder, child, at));
	}
	return NULL;
}

static struct error *grow_children(struct tree_builder *builder, uint32_t at)
{
	while (builder->waiting.items[at] != NO_STACK) {
		uint32_t id = builder->waiting.items[at];

		builder->waiting.items[at] = builder->stacks[id].next;
		if (builder->stacks[id].levels_left)
			TRY(advance(builder, id, at));
		else
			TRY(advance_children(builder, id, at));
	}
	return NULL;
}

static struct error *add_root(struct tree_builder *builder, enum log_stack_end end, uint32_t at)
{
	struct weight weight = builder->stacks[end].total;
	uint32_t mark = LABEL_NONE;

	weight_add(&tree_edit(builder->tree, at)->self, weight);
	weight_add(&tree_edit(builder->tree, at)->total, weight);
	if (builder->options.marks_stack_ends)
		TRY(labels_of_stack_end(builder->labels, end, &mark));
	if (mark != LABEL_NONE)
		TRY(pass_down(builder, mark, weight, &at));
	return advance_children(builder, end, at);
}

static struct error *grow_under(struct tree_builder *builder, uint32_t top)
{
	struct tree *tree = builder->tree;
	uint32_t first = tree->nodes.count;

	sum_stacks(builder);
	for (uint32_t end = 0; end < LOG_STACK_ENDS; end++)
		if (builder->stacks[end].first_child != NO_STACK)
			TRY(add_root(builder, end, top));
	for (uint32_t at = first; at < tree->nodes.count; at++)
		if (tree_node(tree, at)->total.amount >= builder->options.least)
			TRY(grow_children(builder, at));
	clear_stacks(builder);
	return NULL;
}

static struct error *find_top(struct tree_builder *builder, const struct profile_entry *entry,
			      uint32_t *top)
{
	uint32_t label;

	*top = TREE_ROOT;
	if (!grouping_is_of_samples(builder->options.top))
		return NULL;
	TRY(labels_of_sample(builder->labels, builder->options.top, entry, &label));
	return tree_descend(builder->tree, TREE_ROOT, label, top);
}

static struct error *add_entries(struct tree_builder *builder, const struct profile *profile,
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
	SCOPED(tree_builder) builder = { profile->catalog, labels, options };

	TRY_ALLOC(builder.stacks = calloc(profile->catalog->nodes.count, sizeof(*builder.stacks)));
	TRY(tree_start(&builder.tree));
	TRY(add_entries(&builder, profile, selection));
	tree_edit(builder.tree, TREE_ROOT)->total = selection_total(selection, profile);
	TRY(tree_link(builder.tree));
	*out = TAKE(builder.tree);
	return NULL;
}
