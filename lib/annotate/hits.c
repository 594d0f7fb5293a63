#include "annotate/hits.h"

struct error *annotate_hits_gather(const struct profile *profile, const struct selection *selection,
				   struct annotate_hits *hits)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_ARRAY ARRAY(struct weight) by_frame = { 0 };

	TRY(ARRAY_RESIZE(&by_frame, catalog->frames.count));
	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (selection_has(selection, entry->event) && entry->stack >= LOG_FIRST_NODE)
			weight_add(&by_frame.items[catalog_node(catalog, entry->stack)->frame],
				   selection_weigh(selection, entry->weight));
	}
	hits->hidden = catalog->hidden;
	/* With --hide, a stack can end at a caller, and that one can be a guess. */
	for (size_t id = 0; id < by_frame.count; id++)
		if (by_frame.items[id].samples &&
		    !(catalog_frame(catalog, id)->flags & LOG_FRAME_GUESS))
			TRY(ARRAY_PUSH(hits, (struct annotate_hit){ *catalog_frame(catalog, id),
								    by_frame.items[id] }));
	return NULL;
}

bool place_find_level(const struct symbol_place *place, const char *function, size_t *level)
{
	for (*level = 0; *level < place->level_count; ++*level)
		if (strcmp(place->levels[*level].name, function) == 0)
			return true;
	*level = place->level_count - 1;
	return place->mangled_name && strcmp(place->mangled_name, function) == 0;
}

bool place_is_in(const struct symbol_place *place, const char *function)
{
	size_t level;

	return !function || place_find_level(place, function, &level);
}

void sampled_symbols_release(struct sampled_symbols *symbols)
{
	ARRAY_EACH(symbol, symbols)
		free(symbol->hits.items);
	TABLE_RELEASE(symbols);
}

static struct error *add_hit(struct sampled_symbols *symbols, const struct annotate_hit *hit,
			     const struct symbol_place *place)
{
	struct sampled_symbol_key key = { place->function_offset, hit->frame.object };
	bool is_return = (hit->frame.flags & LOG_FRAME_RETURN) && place->function_size;
	struct sampled_symbol *symbol;

	TRY(TABLE_INTERN(symbols, key, &symbol, NULL));
	symbol->size = place->function_size;
	symbol->name = place->levels[place->level_count - 1].name;
	weight_add(&symbol->weight, hit->weight);
	return ARRAY_PUSH(&symbol->hits,
			  (struct offset_weight){ hit->frame.offset - is_return, hit->weight });
}

static int compare_weights(const void *first, const void *second)
{
	const struct sampled_symbol *a = first, *b = second;

	return COMPARE(b->weight.amount, a->weight.amount) ?: COMPARE(a->key.object, b->key.object) ?: COMPARE(a->key.offset, b->key.offset);
}

struct error *sampled_symbols_find(struct symbolizer *symbolizer, const struct annotate_hits *hits,
				   const char *function, struct sampled_symbols *out)
{
	ARRAY_EACH(hit, hits) {
		struct symbol_place place;

		TRY(symbolizer_resolve(symbolizer, hit->frame, SYMBOL_INLINES, &place));
		if (place_is_in(&place, function))
			TRY(add_hit(out, hit, &place));
	}
	ARRAY_EACH(symbol, out)
		TRY(array_sort_by_key(symbol->hits.items, symbol->hits.count,
				      sizeof(struct offset_weight)));
	ARRAY_SORT(out, compare_weights);
	return NULL;
}
