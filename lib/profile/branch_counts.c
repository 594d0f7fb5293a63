#include "profile/branch_counts.h"

#include <math.h>

enum {
	LONGEST_CALL_BYTES = 15,
	LONGEST_NAMELESS_RUN_BYTES = 4096,
};

static int compare_edges(const void *first, const void *second)
{
	const struct branch_edge *a = first, *b = second;

	return COMPARE(b->taken, a->taken) ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

struct error *branch_edges_sum(const struct catalog *catalog, const struct attribute_sums *sums,
			       struct branch_edges *out)
{
	ARRAY_EACH(sum, sums) {
		if (sum->key.attribute == ATTRIBUTE_NONE)
			continue;

		const struct log_attribute *branch = catalog_attribute(catalog, sum->key.attribute);
		struct branch_edge_key key = { *catalog_frame(catalog, branch->from),
					       *catalog_frame(catalog, branch->to) };
		uint64_t missed = branch->flags & LOG_BRANCH_MISPREDICTED ? sum->weight.samples : 0;
		struct branch_edge *edge;

		TRY(TABLE_INTERN(out, key, &edge, NULL));
		edge->taken += sum->weight.samples;
		edge->mispredicted += missed;
		out->taken += sum->weight.samples;
		out->mispredicted += missed;
		out->knows_predictions |= missed || branch->flags & LOG_BRANCH_PREDICTED;
	}
	ARRAY_SORT(out, compare_edges);
	return NULL;
}

void branch_edges_release(struct branch_edges *edges)
{
	TABLE_RELEASE(edges);
}

struct error *branch_runs_add(struct branch_runs *runs, struct branch_run run)
{
	TRY(ARRAY_PUSH(&runs->started, (struct run_total){ run.start, run.count }));
	TRY(ARRAY_PUSH(&runs->ended, (struct run_total){ run.end + 1, run.count }));
	return ARRAY_PUSH(runs, run);
}

static struct error *add_run(const struct catalog *catalog, const struct attribute_sum *sum,
			     uint32_t object, struct branch_runs *runs)
{
	const struct log_attribute *earlier = catalog_attribute(catalog, sum->key.earlier);
	struct log_frame source = *catalog_frame(catalog, earlier->from);
	struct log_frame start = *catalog_frame(catalog, earlier->to);
	const struct log_attribute *next = catalog_attribute(catalog, sum->key.attribute);
	struct log_frame end = *catalog_frame(catalog, next->from);
	struct log_frame target = *catalog_frame(catalog, next->to);
	struct symbol_place place;

	if (earlier->flags & LOG_BRANCH_FILTERED || start.object != object ||
	    end.object != object || end.offset < start.offset)
		return NULL;
	TRY(symbolizer_resolve(catalog->symbolizer, start, SYMBOL_FUNCTION, &place));
	if (end.offset - place.function_offset >=
	    (place.function_size ?: LONGEST_NAMELESS_RUN_BYTES))
		return NULL;

	/* A branch to the first instruction is a call, even if the function makes it itself. */
	bool is_from_inside = source.object == object && start.offset != place.function_offset &&
			      source.offset - place.function_offset < place.function_size;

	TRY(symbolizer_resolve(catalog->symbolizer, target, SYMBOL_FUNCTION, &place));
	return branch_runs_add(runs,
			       (struct branch_run){ start.offset, end.offset, sum->weight.samples,
						    source.offset, is_from_inside,
						    target.offset == place.function_offset });
}

static struct error *accumulate(struct run_total *totals, size_t count)
{
	TRY(array_sort_by_key(totals, count, sizeof(*totals)));
	for (size_t i = 1; i < count; i++)
		totals[i].count += totals[i - 1].count;
	return NULL;
}

struct error *branch_runs_finish(struct branch_runs *runs)
{
	TRY(accumulate(runs->started.items, runs->count));
	TRY(accumulate(runs->ended.items, runs->count));
	return array_sort_by_key(runs->items, runs->count, sizeof(*runs->items));
}

struct error *branch_runs_sum(const struct catalog *catalog, const struct attribute_sums *sums,
			      uint32_t object, struct branch_runs *out)
{
	ARRAY_EACH(sum, sums)
		if (sum->key.earlier != ATTRIBUTE_NONE)
			TRY(add_run(catalog, sum, object, out));
	return branch_runs_finish(out);
}

void branch_runs_release(struct branch_runs *runs)
{
	free(runs->items);
	free(runs->started.items);
	free(runs->ended.items);
	*runs = (struct branch_runs){ 0 };
}

static uint64_t total_up_to(const struct run_total *totals, size_t count, uint64_t offset)
{
	size_t passed = array_count_up_to(totals, count, sizeof(*totals), offset);

	return passed ? totals[passed - 1].count : 0;
}

uint64_t branch_runs_through(const struct branch_runs *runs, uint64_t offset)
{
	return total_up_to(runs->started.items, runs->count, offset) -
	       total_up_to(runs->ended.items, runs->count, offset);
}

struct reached_branch {
	uint64_t key;
	bool is_call;
};

struct reached_branches {
	TABLE_MEMBERS(struct reached_branch);
};

/* By a jump forwards from a branch that was reached, or by the return from such a call. */
static bool is_reached(const struct reached_branches *reached, const struct branch_run *run)
{
	if (run->is_from_inside)
		return run->source < run->start && TABLE_FIND(reached, run->source);
	for (uint64_t back = 1; back <= LONGEST_CALL_BYTES; back++) {
		const struct reached_branch *before = TABLE_FIND(reached, run->start - back);

		if (before && before->is_call)
			return true;
	}
	return false;
}

/*
 * A compiler also jumps back from code that it has moved out of the way. That is no loop, since
 * going forwards from its target does not lead to it.
 */
struct error *branch_runs_trips(const struct branch_runs *runs, uint64_t head, uint64_t latch,
				double *out)
{
	AUTO_TABLE struct reached_branches reached = { 0 };
	size_t first =
		head ? array_count_up_to(runs->items, runs->count, sizeof(*runs->items), head - 1)
		     : 0;
	uint64_t repeats = 0, taken = 0;
	struct reached_branch *row;

	for (size_t i = first; i < runs->count && runs->items[i].start <= latch; i++) {
		const struct branch_run *run = &runs->items[i];

		if (run->start == head && run->is_from_inside && run->source >= head)
			repeats += run->count;
		if (run->start != head && !is_reached(&reached, run))
			continue;
		TRY(TABLE_INTERN(&reached, run->end, &row, NULL));
		row->is_call |= run->ends_in_call;
	}
	*out = 0;
	if (!repeats || !TABLE_FIND(&reached, latch))
		return NULL;

	uint64_t at_head = branch_runs_through(runs, head);
	uint64_t at_latch = branch_runs_through(runs, latch);

	/* A loop that is entered in its middle shows only how often it ends. */
	ARRAY_EACH(run, runs)
		taken += run->end == latch ? run->count : 0;
	*out = at_head > repeats  ? (double)at_head / (double)(at_head - repeats)
	       : at_latch > taken ? (double)taken / (double)(at_latch - taken)
				  : INFINITY;
	return NULL;
}
