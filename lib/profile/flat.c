#include "profile/flat.h"

#include "profile/totals.h"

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
	for (uint32_t label = 0; label < flat->count; label++) {
		struct flat_row row = flat->items[label];

		if (!row.total.samples)
			continue;
		row.label = label;
		weight_add(&flat->whole, row.self);
		flat->items[kept++] = row;
	}
	flat->count = kept;
	flat_sort(flat, labels, order);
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
