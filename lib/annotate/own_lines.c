#include "annotate/own_lines.h"

#include "annotate/hits.h"

/* What one of the catalog's frames is to the function. */
struct frame_role {
	const char *outermost; /* the name of the frame's function; NULL until it is resolved */
	bool is_in_function;
	struct own_line_key key; /* with a callee only if that is inlined */
};

void own_lines_release(struct own_lines *lines)
{
	TABLE_RELEASE(&lines->costs);
}

static enum own_line_link link_of(struct log_frame frame, size_t level)
{
	if (level)
		return OWN_LINE_INLINES;
	return frame.flags & LOG_FRAME_RETURN ? OWN_LINE_CALLS : OWN_LINE_ENTERS;
}

static struct error *resolve_role(struct symbolizer *symbolizer, struct log_frame frame,
				  const char *function, struct frame_role *role)
{
	struct symbol_place place;
	size_t level;

	TRY(symbolizer_resolve(symbolizer, frame, SYMBOL_INLINES, &place));
	role->outermost = place.levels[place.level_count - 1].name;
	if (frame.flags & LOG_FRAME_GUESS || !place_find_level(&place, function, &level))
		return NULL;
	/* Lines are costly, so only these frames get them. */
	TRY(symbolizer_resolve(symbolizer, frame, SYMBOL_LINES, &place));
	role->is_in_function = place_find_level(&place, function, &level);
	if (role->is_in_function)
		role->key =
			(struct own_line_key){ place.levels[level].file,
					       level ? place.levels[level - 1].name : NULL,
					       place.levels[level].line, link_of(frame, level) };
	return NULL;
}

static struct error *add_stack(struct own_lines *lines, const struct catalog *catalog,
			       const char *function, struct frame_role *roles, uint32_t stack,
			       struct weight weight)
{
	const char *callee = NULL;

	for (; stack >= LOG_FIRST_NODE; stack = catalog_node(catalog, stack)->parent) {
		uint32_t frame = catalog_node(catalog, stack)->frame;
		struct frame_role *role = &roles[frame];
		struct own_line_cost *cost;

		if (!role->outermost)
			TRY(resolve_role(catalog->symbolizer, *catalog_frame(catalog, frame),
					 function, role));
		if (!role->is_in_function) {
			callee = role->outermost;
			continue;
		}

		struct own_line_key key = role->key;

		key.callee = key.callee ?: callee;
		TRY(TABLE_INTERN(&lines->costs, key, &cost, NULL));
		weight_add(&cost->weight, weight);
		weight_add(&lines->total, weight);
		break;
	}
	return NULL;
}

static int compare_places(const struct own_line_cost *a, const struct own_line_cost *b)
{
	return strcmp(a->key.file ?: "", b->key.file ?: "") ?: COMPARE(a->key.line, b->key.line);
}

static int compare_costs(const void *first, const void *second)
{
	const struct own_line_cost *a = first, *b = second;

	return COMPARE(b->line_weight.amount, a->line_weight.amount) ?: compare_places(a, b) ?:
		       COMPARE(b->weight.amount, a->weight.amount) ?:
		       strcmp(a->key.callee ?: "", b->key.callee ?: "");
}

/* Leaves the table of no further use for lookups. */
static void sort_costs(struct own_lines *lines)
{
	struct own_line_cost *costs = lines->costs.items;

	/* No line has a weight yet, so this sorts by line. */
	ARRAY_SORT(&lines->costs, compare_costs);
	for (size_t first = 0, end = 0; first < lines->costs.count;) {
		struct weight sum = { 0 };

		for (; end < lines->costs.count && !compare_places(&costs[first], &costs[end]);
		     end++)
			weight_add(&sum, costs[end].weight);
		while (first < end)
			costs[first++].line_weight = sum;
	}
	ARRAY_SORT(&lines->costs, compare_costs);
}

struct error *own_lines_sum(const struct profile *profile, const struct selection *selection,
			    const char *function, struct own_lines *out)
{
	AUTO_FREE struct frame_role *roles = NULL;

	TRY_ALLOC(roles = calloc(profile->catalog->frames.count + 1, sizeof(*roles)));
	ARRAY_EACH(entry, &profile->entries)
		if (selection_has(selection, entry->event))
			TRY(add_stack(out, profile->catalog, function, roles, entry->stack,
				      selection_weigh(selection, entry->weight)));
	sort_costs(out);
	return NULL;
}
