#include "tui/links.h"

#include <inttypes.h>
#include <string.h>

static struct table empty_links(void)
{
	return (struct table){ .key_size = offsetof(struct link, weight),
			       .row_size = sizeof(struct link) };
}

static struct error *add_link(struct table *links, struct link more)
{
	uint32_t id;

	TRY(table_intern(links, &more, &id, NULL));
	weight_add(&((struct link *)table_row(links, id))->weight, more.weight);
	return NULL;
}

static int compare_links(const void *left, const void *right)
{
	const struct link *a = left;
	const struct link *b = right;

	return COMPARE(b->weight.amount, a->weight.amount) ?: COMPARE(a->function, b->function);
}

static struct error *keep_links(struct picture *picture, const struct table *links)
{
	for (size_t id = 0; id < links->count; id++)
		TRY(ARRAY_PUSH(&picture->links, *(const struct link *)table_row(links, id)));
	ARRAY_SORT(&picture->links, compare_links);
	return NULL;
}

struct error *links_of_calls(struct picture *picture)
{
	ARRAY_EACH(call, &picture->calls)
		TRY(ARRAY_PUSH(&picture->links,
			       (struct link){ call->callee, call->caller, call->weight }));
	return NULL;
}

struct error *links_of_groups(struct picture *picture, const struct profile *profile,
			      struct labels *groups, struct labels *functions)
{
	SCOPED(table) links = empty_links();

	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		struct link link = { .weight =
					     selection_weigh(&picture->selection, entry->weight) };

		if (!selection_has(&picture->selection, entry->event))
			continue;
		TRY(labels_of_self(groups, entry, &link.row));
		TRY(labels_of_self(functions, entry, &link.function));
		TRY(add_link(&links, link));
	}
	return keep_links(picture, &links);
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

static struct error *name_address(struct picture *picture, const struct catalog *catalog,
				  uint32_t frame_id, const char **name)
{
	struct log_frame frame = *catalog_frame(catalog, frame_id);
	struct symbol_place place;
	AUTO_FREE char *text = NULL;

	TRY(symbolizer_resolve(catalog->symbolizer, frame, SYMBOL_FUNCTION, &place));
	if (picture->wishes.shows_addresses || place.is_unresolved)
		text = text_format("0x%" PRIx64, place.address);
	else
		text = text_format("%s+0x%" PRIx64, place.levels[0].name,
				   frame.offset - place.function_offset);
	TRY_ALLOC(text && (*name = arena_strdup(&picture->text, text)));
	return NULL;
}

/* Finds or adds the row of a sample, by its function or by its frame. */
static struct error *find_row(struct picture *picture, const struct catalog *catalog,
			      struct table *keys, const struct label *function,
			      uint32_t function_id, uint32_t frame, uint32_t *row)
{
	bool is_by_frame = picture->wishes.shows_addresses || picture->wishes.shows_offsets;
	struct label label = *function;
	bool is_new;

	TRY(table_intern(keys, is_by_frame ? &frame : &function_id, row, &is_new));
	if (!is_new)
		return NULL;
	if (is_by_frame)
		TRY(name_address(picture, catalog, frame, &label.name));
	TRY(ARRAY_PUSH(&picture->groups, label));
	return ARRAY_PUSH(&picture->rows, (struct flat_row){ .label = *row });
}

static int compare_rows(const void *left, const void *right)
{
	const struct flat_row *a = left;
	const struct flat_row *b = right;

	return COMPARE(b->self.amount, a->self.amount) ?: COMPARE(a->label, b->label);
}

struct error *links_of_sampled_code(struct picture *picture, const struct profile *profile,
				    struct labels *functions)
{
	const struct catalog *catalog = profile->catalog;
	SCOPED(table) keys = TABLE_OF(uint32_t, uint32_t);
	SCOPED(table) links = empty_links();

	for (size_t id = 0; id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);
		struct weight weight = selection_weigh(&picture->selection, entry->weight);
		uint32_t innermost[2];
		uint32_t row;

		if (!selection_has(&picture->selection, entry->event))
			continue;
		TRY(find_innermost(catalog, entry->stack, functions, innermost));
		TRY(find_row(picture, catalog, &keys, labels_get(functions, innermost[0]),
			     innermost[0], catalog_node(catalog, entry->stack)->frame, &row));
		weight_add(&picture->rows.items[row].self, weight);
		weight_add(&picture->rows.whole, weight);
		if (picture->groups.items[row].is_unresolved)
			picture->rows.unresolved += weight.samples;
		if (innermost[1] != LABEL_NONE)
			TRY(add_link(&links, (struct link){ row, innermost[1], weight }));
	}
	ARRAY_SORT(&picture->rows, compare_rows);
	return keep_links(picture, &links);
}

struct error *links_chain(struct picture *picture)
{
	TRY(ARRAY_RESIZE(&picture->first_links,
			 MAX(picture->groups.count, picture->functions.count)));
	ARRAY_EACH(first, &picture->first_links)
		*first = LINK_NONE;
	for (size_t id = picture->links.count; id-- > 0;) {
		struct link *link = &picture->links.items[id];

		link->next = picture->first_links.items[link->row];
		picture->first_links.items[link->row] = id;
	}
	return NULL;
}
