#include "profile/stack_filter.h"

/* Bits that say what is known of a label or a stack. */
enum {
	IS_JUDGED = 1,
	HAS_FOCUS = 2,
	HAS_IGNORED = 4,
	IS_HIDDEN = 8,
};

struct stack_verdicts {
	ARRAY_MEMBERS(uint8_t);
};

struct stack_filter {
	const struct filter *filter;
	struct catalog *catalog;
	struct labels *labels;
	struct stack_verdicts by_label;
	struct stack_verdicts by_node;
	struct id_map shown;   /* by node, under --hide: its stack without the hidden frames */
	struct id_map pending; /* nodes that wait for their caller's verdict */
	uint32_t stack_epoch;
	uint64_t generation; /* the symbolizer's */
	bool saw_unresolved;
};

static bool names_a_function(const struct name_patterns *patterns)
{
	ARRAY_EACH(pattern, patterns)
		if (!pattern_is_for_objects(*pattern))
			return true;
	return false;
}

struct error *stack_filter_create(const struct filter *filter, struct catalog *catalog,
				  struct stack_filter **out)
{
	bool needs_names = names_a_function(&filter->focus) || names_a_function(&filter->ignore) ||
			   names_a_function(&filter->hide);
	struct label_options options = { .by = needs_names ? BY_FUNCTION : BY_OBJECT,
					 .keeps_hidden = true };
	AUTO(stack_filter) *stacks = NULL;

	*out = NULL;
	if (!filter->focus.count && !filter->ignore.count && !filter->hide.count)
		return NULL;
	TRY_ALLOC(stacks = calloc(1, sizeof(*stacks)));
	stacks->filter = filter;
	stacks->catalog = catalog;
	TRY(labels_create(catalog, options, &stacks->labels));
	catalog->hidden = filter->hide.count ? &filter->hide : NULL;
	*out = TAKE(stacks);
	return NULL;
}

void stack_filter_destroy(struct stack_filter *stacks)
{
	labels_cleanup(&stacks->labels);
	free(stacks->by_label.items);
	free(stacks->by_node.items);
	free(stacks->shown.items);
	free(stacks->pending.items);
	free(stacks);
}

static bool any_matches(const struct labels *labels, uint32_t label,
			const struct name_patterns *patterns)
{
	ARRAY_EACH(pattern, patterns)
		if (labels_match(labels, label, *pattern))
			return true;
	return false;
}

static uint8_t judge_label(struct stack_filter *stacks, uint32_t label)
{
	const struct filter *filter = stacks->filter;
	uint8_t *verdict = &stacks->by_label.items[label];

	if (!*verdict)
		*verdict = IS_JUDGED |
			   (any_matches(stacks->labels, label, &filter->focus) ? HAS_FOCUS : 0) |
			   (any_matches(stacks->labels, label, &filter->ignore) ? HAS_IGNORED : 0) |
			   (any_matches(stacks->labels, label, &filter->hide) ? IS_HIDDEN : 0);
	stacks->saw_unresolved |= labels_get(stacks->labels, label)->is_unresolved;
	return *verdict;
}

/* Its parent has been judged. */
static struct error *judge_node(struct stack_filter *stacks, uint32_t id)
{
	struct catalog_node node = *catalog_node(stacks->catalog, id);
	uint8_t verdict = stacks->by_node.items[node.parent];
	struct label_chain chain;
	bool is_hidden = true;

	TRY(labels_of_frame(stacks->labels, node.frame, &chain));
	if (labels_count(stacks->labels) > stacks->by_label.count)
		TRY(ARRAY_RESIZE(&stacks->by_label, labels_count(stacks->labels)));
	for (size_t i = 0; i < chain.count; i++) {
		uint8_t found = judge_label(stacks, chain.ids[i]);

		verdict |= found & ~IS_HIDDEN;
		is_hidden &= (found & IS_HIDDEN) != 0;
	}
	if (stacks->filter->hide.count) {
		uint32_t *shown = &stacks->shown.items[id];

		*shown = node.parent < LOG_FIRST_NODE ? node.parent
						      : stacks->shown.items[node.parent];
		if (!is_hidden)
			TRY(catalog_add_node(stacks->catalog, *shown, node.frame, shown));
	}
	stacks->by_node.items[id] = verdict;
	return NULL;
}

/* Verdicts lapse when the nodes are forgotten, or when code may have been given a name. */
static struct error *refresh_verdicts(struct stack_filter *stacks, uint32_t stack)
{
	const struct catalog *catalog = stacks->catalog;
	uint64_t generation = symbolizer_generation(catalog->symbolizer);

	if (stacks->stack_epoch != catalog->stack_epoch ||
	    (stacks->saw_unresolved && stacks->generation != generation)) {
		stacks->by_node.count = 0;
		stacks->saw_unresolved = false;
	}
	stacks->stack_epoch = catalog->stack_epoch;
	stacks->generation = generation;
	if (stack < stacks->by_node.count)
		return NULL;
	if (stacks->filter->hide.count)
		TRY(ARRAY_RESIZE(&stacks->shown, catalog->nodes.count));
	return ARRAY_RESIZE(&stacks->by_node, catalog->nodes.count);
}

struct error *stack_filter_apply(struct stack_filter *stacks, uint32_t *stack, bool *passes)
{
	*passes = true;
	if (!stacks || *stack < LOG_FIRST_NODE)
		return NULL;
	TRY(refresh_verdicts(stacks, *stack));
	stacks->pending.count = 0;
	for (uint32_t id = *stack; id >= LOG_FIRST_NODE && !stacks->by_node.items[id];
	     id = catalog_node(stacks->catalog, id)->parent)
		TRY(ARRAY_PUSH(&stacks->pending, id));
	while (stacks->pending.count)
		TRY(judge_node(stacks, stacks->pending.items[--stacks->pending.count]));

	uint8_t verdict = stacks->by_node.items[*stack];
	uint32_t innermost = catalog_node(stacks->catalog, *stack)->frame;

	*passes = !(verdict & HAS_IGNORED) && (!stacks->filter->focus.count || verdict & HAS_FOCUS);
	if (!*passes || !stacks->filter->hide.count)
		return NULL;
	*stack = stacks->shown.items[*stack];
	/* A stack needs a frame. Labels show this one as "[hidden]". */
	return *stack < LOG_FIRST_NODE ? catalog_add_node(stacks->catalog, *stack, innermost, stack)
				       : NULL;
}

static struct error *filter_list(struct stack_filter *stacks, struct sample_list *samples)
{
	size_t kept = 0;
	bool passes;

	ARRAY_EACH(sample, samples) {
		TRY(stack_filter_apply(stacks, &sample->stack, &passes));
		if (passes)
			samples->items[kept++] = *sample;
	}
	samples->count = kept;
	return NULL;
}

struct error *stack_filter_samples(struct stack_filter *stacks, struct catalog_input *input)
{
	if (!stacks)
		return NULL;
	TRY(filter_list(stacks, &input->samples));
	return filter_list(stacks, &input->heap_ends);
}

struct error *stack_filter_profile(struct stack_filter *stacks, struct profile *profile)
{
	if (!stacks)
		return NULL;

	SCOPED(profile) all = *profile;

	*profile = profile_empty(all.catalog, all.keys);
	for (size_t id = 0; id < all.entries.count; id++) {
		struct profile_entry entry = *profile_entry(&all, id);
		bool passes;

		TRY(stack_filter_apply(stacks, &entry.stack, &passes));
		if (passes)
			TRY(profile_add_entry(profile, &entry));
	}
	return NULL;
}

struct error *stack_filter_no_match(const struct labels *labels, const char *flag,
				    const char *pattern)
{
	bool is_for_objects = pattern_is_for_objects(pattern);
	struct nearest_names nearest = { .pattern = pattern + is_for_objects };
	AUTO_FREE char *hint = NULL;

	for (uint32_t id = 0; id < labels_count(labels); id++) {
		const struct label *label = labels_get(labels, id);

		if (label->object_id != LABEL_NO_OBJECT)
			nearest_names_offer(&nearest, is_for_objects
							      ? label->object
							      : label->function ?: label->unmarked_name);
	}
	TRY_ALLOC(hint = nearest_names_text(&nearest));
	return error_hint(error_create("%s '%s' matches no %s in the samples", flag, pattern,
				       is_for_objects ? "object" : "function"),
			  "%s",
			  *hint ? hint : "a pattern is for the whole name; put * around a part");
}

static struct error *warn_of_patterns(const struct labels *labels, const char *flag,
				      const struct name_patterns *patterns, const char *source,
				      FILE *messages)
{
	ARRAY_EACH(pattern, patterns) {
		uint32_t id = 0;

		while (id < labels_count(labels) && !labels_match(labels, id, *pattern))
			id++;
		if (id < labels_count(labels))
			continue;

		AUTO(error) *error = stack_filter_no_match(labels, flag, *pattern);

		TRY_ALLOC(error != error_no_memory());
		notice(messages, "%s%s%s; %s", source ?: "", source ? ": " : "", error->message,
		       error->hint ?: "");
	}
	return NULL;
}

struct error *stack_filter_warn_about(struct stack_filter *stacks, const char *source,
				      FILE *messages)
{
	if (!stacks || !labels_count(stacks->labels))
		return NULL;

	const struct filter *filter = stacks->filter;

	TRY(warn_of_patterns(stacks->labels, "--focus", &filter->focus, source, messages));
	TRY(warn_of_patterns(stacks->labels, "--ignore", &filter->ignore, source, messages));
	return warn_of_patterns(stacks->labels, "--hide", &filter->hide, source, messages);
}

struct error *stack_filter_warn(struct stack_filter *stacks, FILE *messages)
{
	return stack_filter_warn_about(stacks, NULL, messages);
}
