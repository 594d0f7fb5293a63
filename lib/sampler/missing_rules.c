#include "sampler/missing_rules.h"

#include "base/text.h"
#include "object/object.h"

enum {
	WARNED_PERCENT = 1,
	MOST_NAMED = 4,
	MOST_COUNTED = 1024,
};

void missing_rules_release(struct missing_rules *missing)
{
	names_release(&missing->paths);
	free(missing->stacks.items);
	*missing = (struct missing_rules){ 0 };
}

/* That of the last frame which was proved, if it has code without rules. */
static const struct object *find_culprit(const struct stack *stack)
{
	size_t last = 0;

	if (stack->end != LOG_STACK_NO_RULE && stack->end != LOG_STACK_GUESSED &&
	    stack->end != LOG_STACK_FRAME_POINTER)
		return NULL;
	while (last + 1 < stack->count && !(stack->items[last + 1].flags & LOG_FRAME_GUESS))
		last++;

	const struct object *object = stack->items[last].object;

	/* A debug file is sought when a rule is first found to be missing. */
	return object->described.kind == LOG_OBJECT_FILE && object->has_sought_debug_file ? object
											  : NULL;
}

struct error *missing_rules_add(struct missing_rules *missing, const struct stack *stack)
{
	const struct object *object = find_culprit(stack);
	uint32_t path;

	missing->all_stacks++;
	if (!object || missing->stacks.count == MOST_COUNTED)
		return NULL;
	TRY(names_intern(&missing->paths, object->described.path, &path));
	TRY(ARRAY_RESIZE(&missing->stacks, MAX(missing->stacks.count, (size_t)path + 1)));
	missing->stacks.items[path]++;
	return NULL;
}

/* The path with the most stacks of those that are not shown yet, or SIZE_MAX. */
static size_t next_heaviest(const struct missing_rules *missing, const bool *is_shown)
{
	size_t best = SIZE_MAX;

	for (size_t path = 0; path < missing->stacks.count; path++)
		if (!is_shown[path] && missing->stacks.items[path] &&
		    (best == SIZE_MAX || missing->stacks.items[path] > missing->stacks.items[best]))
			best = path;
	return best;
}

void missing_rules_warn(const struct missing_rules *missing, const struct rule_supplier *supplier,
			FILE *stream)
{
	bool is_shown[MOST_COUNTED] = { 0 };
	uint64_t total = 0;
	size_t path;

	ARRAY_EACH(count, &missing->stacks)
		total += *count;
	if (!stream || percent_of(total, missing->all_stacks) < WARNED_PERCENT)
		return;
	fprintf(stream, "  %.0f%% of the stacks lacked unwind rules in ",
		percent_of(total, missing->all_stacks));
	for (int named = 0;
	     named < MOST_NAMED && (path = next_heaviest(missing, is_shown)) != SIZE_MAX; named++) {
		fputs(named ? ", " : "", stream);
		text_write(stream, basename(names_text(&missing->paths, path)), "");
		is_shown[path] = true;
	}
	fprintf(stream, "%s: %s\n",
		next_heaviest(missing, is_shown) != SIZE_MAX ? " and others" : "",
		supplier
			? supplier->cure
			: "record with --symbols DIR, a tree with the unstripped builds, here or over "
			  "--ssh; or build with -fasynchronous-unwind-tables");
}
