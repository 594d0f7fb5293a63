#include "tui/call_pairs.h"

#include "profile/totals.h"

enum {
	MOST_PAIRS = 32768,
	FIRST_ROW_LIMIT = 2048,
	ROW_LIMIT_DIVISOR = 4,
};

struct call_pair {
	struct call_pair_key {
		WITHOUT_PADDING(uint32_t caller; uint32_t callee;)
	} key;
};

struct call_pair_finder {
	TABLE(struct call_pair) pairs;
	ARRAY(bool) wants_callers; /* by label */
	uint32_t subject;
	bool is_full;
	struct error *error;
};

static void call_pair_finder_release(struct call_pair_finder *finder)
{
	TABLE_RELEASE(&finder->pairs);
	free(finder->wants_callers.items);
	error_destroy(finder->error);
}

/* A total_rule, which gives each pair an id of its own to be summed under. */
static uint32_t choose_pair(const void *context, uint32_t caller, uint32_t callee)
{
	struct call_pair_finder *finder = (struct call_pair_finder *)context;
	bool is_of_subject = caller == finder->subject || callee == finder->subject;
	struct call_pair *pair = NULL;

	if (caller == LABEL_NONE || caller == callee || finder->error || finder->is_full ||
	    !(is_of_subject ||
	      (callee < finder->wants_callers.count && finder->wants_callers.items[callee])))
		return LABEL_NONE;
	finder->error = TABLE_INTERN(&finder->pairs, ((struct call_pair_key){ caller, callee }),
				     &pair, NULL);
	finder->is_full = !is_of_subject && finder->pairs.count >= MOST_PAIRS;
	return finder->error ? LABEL_NONE : pair - finder->pairs.items;
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left;
	const struct call *b = right;

	return COMPARE(b->weight.amount, a->weight.amount) ?: COMPARE(a->caller, b->caller)
							   ?: COMPARE(a->callee, b->callee);
}

static struct error *sum_for_rows(struct top_snapshot *snapshot, const struct profile *profile,
				  struct labels *functions, size_t row_limit, bool *is_full)
{
	SCOPED(call_pair_finder) finder = { .subject = snapshot->subject };
	AUTO_ARRAY struct label_totals totals = { 0 };
	const struct flat_row *rows = snapshot->rows.items;

	TRY(ARRAY_RESIZE(&finder.wants_callers, labels_count(functions)));
	for (size_t i = 0; i < MIN(row_limit, snapshot->rows.count); i++) {
		finder.wants_callers.items[rows[i].label] = true;
		finder.wants_callers.items[rows[snapshot->by_total.items[i]].label] = true;
	}
	TRY(totals_sum(&totals, profile, &snapshot->selection, functions,
		       &(struct total_rule){ choose_pair, &finder }));
	TRY(TAKE(finder.error));
	*is_full = finder.is_full;
	for (size_t id = 0; id < totals.count && !finder.is_full; id++) {
		struct call_pair_key key = finder.pairs.items[id].key;

		TRY(ARRAY_PUSH(&snapshot->calls,
			       (struct call){ key.caller, key.callee, totals.items[id].weight }));
		/* The subject's callees have other callers too, which were not summed. */
		if (key.callee == finder.subject || finder.wants_callers.items[key.callee])
			TRY(ARRAY_PUSH(&snapshot->related,
				       (struct related_function){ key.callee, key.caller,
								  totals.items[id].weight }));
	}
	return NULL;
}

struct error *call_pairs_sum(struct top_snapshot *snapshot, const struct profile *profile,
			     struct labels *functions, size_t *row_limit)
{
	for (bool is_full = true; is_full;) {
		TRY(sum_for_rows(snapshot, profile, functions, *row_limit, &is_full));
		if (is_full)
			*row_limit = MIN(MIN(*row_limit, snapshot->rows.count) / ROW_LIMIT_DIVISOR,
					 FIRST_ROW_LIMIT);
	}
	snapshot->has_all_calls = *row_limit >= snapshot->rows.count;
	ARRAY_SORT(&snapshot->calls, compare_calls);
	return NULL;
}
