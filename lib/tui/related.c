#include "tui/related.h"

#include <inttypes.h>
#include <string.h>

struct related_sum {
	struct related_key {
		WITHOUT_PADDING(uint32_t row; uint32_t function;)
	} key;
	struct weight weight;
};

struct related_sums {
	TABLE_MEMBERS(struct related_sum);
};

/* A row of pmcstat's table. Its id in the table is the row's label. */
struct sampled_row {
	uint32_t key; /* a function's label, or a frame */
};

struct sampled_rows {
	TABLE_MEMBERS(struct sampled_row);
};

static struct error *add_related(struct related_sums *sums, struct related_function more)
{
	struct related_sum *sum;

	TRY(TABLE_INTERN(sums, ((struct related_key){ more.row, more.function }), &sum, NULL));
	weight_add(&sum->weight, more.weight);
	return NULL;
}

static int compare_related(const void *left, const void *right)
{
	const struct related_function *a = left;
	const struct related_function *b = right;

	return COMPARE(b->weight.amount, a->weight.amount) ?: COMPARE(a->function, b->function);
}

static struct error *keep_related(struct top_snapshot *snapshot, const struct related_sums *sums)
{
	ARRAY_EACH(sum, sums)
		TRY(ARRAY_PUSH(
			&snapshot->related,
			(struct related_function){ sum->key.row, sum->key.function, sum->weight }));
	return NULL;
}

struct error *related_of_groups(struct top_snapshot *snapshot, const struct profile *profile,
				struct labels *groups, struct labels *functions)
{
	AUTO_TABLE struct related_sums sums = { 0 };

	ARRAY_EACH(entry, &profile->entries) {
		struct related_function related = { .weight = selection_weigh(&snapshot->selection,
									      entry->weight) };

		if (!selection_has(&snapshot->selection, entry->event))
			continue;
		TRY(labels_of_self(groups, entry, &related.row));
		TRY(labels_of_self(functions, entry, &related.function));
		TRY(add_related(&sums, related));
	}
	return keep_related(snapshot, &sums);
}

/* The function that was sampled, and its caller or LABEL_NONE. */
static struct error *find_innermost(const struct catalog *catalog, uint32_t stack,
				    struct labels *functions, uint32_t labels[2])
{
	size_t found = 0;
	struct label_chain chain;

	labels[0] = labels[1] = LABEL_NONE;
	for (; stack >= LOG_FIRST_NODE && found < 2; stack = catalog_node(catalog, stack)->parent) {
		TRY(labels_of_frame(functions, catalog_node(catalog, stack)->frame, &chain));
		for (size_t i = 0; i < chain.count && found < 2; i++)
			labels[found++] = chain.ids[i];
	}
	return NULL;
}

static struct error *name_address(struct top_snapshot *snapshot, const struct catalog *catalog,
				  uint32_t frame_id, const char **name)
{
	struct log_frame frame = *catalog_frame(catalog, frame_id);
	struct symbol_place place;
	AUTO_FREE char *text = NULL;

	TRY(symbolizer_resolve(catalog->symbolizer, frame, SYMBOL_FUNCTION, &place));
	if (snapshot->state.shows_addresses || place.is_unresolved)
		text = text_format("0x%" PRIx64, place.address);
	else
		text = text_format("%s+0x%" PRIx64, place.levels[0].name,
				   frame.offset - place.function_offset);
	TRY_ALLOC(text && (*name = arena_strdup(&snapshot->text, text)));
	return NULL;
}

/* Finds or adds the row of a sample, by its function or by its frame. */
static struct error *find_row(struct top_snapshot *snapshot, const struct catalog *catalog,
			      struct sampled_rows *keys, const struct label *function,
			      uint32_t function_id, uint32_t frame, uint32_t *row)
{
	bool is_by_frame = snapshot->state.shows_addresses || snapshot->state.shows_offsets;
	struct label label = *function;
	struct sampled_row *found;
	bool is_new;

	TRY(TABLE_INTERN(keys, is_by_frame ? frame : function_id, &found, &is_new));
	*row = found - keys->items;
	if (!is_new)
		return NULL;
	if (is_by_frame)
		TRY(name_address(snapshot, catalog, frame, &label.name));
	TRY(ARRAY_PUSH(&snapshot->groups, label));
	return ARRAY_PUSH(&snapshot->rows, (struct flat_row){ .label = *row });
}

static int compare_rows(const void *left, const void *right)
{
	const struct flat_row *a = left;
	const struct flat_row *b = right;

	return COMPARE(b->self.amount, a->self.amount) ?: COMPARE(a->label, b->label);
}

struct error *related_of_sampled_code(struct top_snapshot *snapshot, const struct profile *profile,
				      struct labels *functions)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_TABLE struct sampled_rows keys = { 0 };
	AUTO_TABLE struct related_sums sums = { 0 };

	ARRAY_EACH(entry, &profile->entries) {
		struct weight weight = selection_weigh(&snapshot->selection, entry->weight);
		uint32_t innermost[2];
		uint32_t row;

		if (!selection_has(&snapshot->selection, entry->event))
			continue;
		TRY(find_innermost(catalog, entry->stack, functions, innermost));
		TRY(find_row(snapshot, catalog, &keys, labels_get(functions, innermost[0]),
			     innermost[0], catalog_node(catalog, entry->stack)->frame, &row));
		weight_add(&snapshot->rows.items[row].self, weight);
		weight_add(&snapshot->rows.whole, weight);
		if (snapshot->groups.items[row].is_unresolved)
			snapshot->unresolved += weight.samples;
		if (innermost[1] != LABEL_NONE)
			TRY(add_related(&sums,
					(struct related_function){ row, innermost[1], weight }));
	}
	ARRAY_SORT(&snapshot->rows, compare_rows);
	return keep_related(snapshot, &sums);
}

struct error *related_chain(struct top_snapshot *snapshot)
{
	ARRAY_SORT(&snapshot->related, compare_related);
	TRY(ARRAY_RESIZE(&snapshot->first_related,
			 MAX(snapshot->groups.count, snapshot->functions.count)));
	ARRAY_EACH(first, &snapshot->first_related)
		*first = RELATED_NONE;
	for (size_t id = snapshot->related.count; id-- > 0;) {
		struct related_function *related = &snapshot->related.items[id];

		related->next = snapshot->first_related.items[related->row];
		snapshot->first_related.items[related->row] = id;
	}
	return NULL;
}
