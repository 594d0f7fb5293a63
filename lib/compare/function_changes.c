#include "compare/function_changes.h"

#include <math.h>

#include "compare/evidence.h"
#include "report/diff_matches.h"

/* Of the whole. Any rebuild moves code about, and so changes some functions by a little. */
#define SMALLEST_CHANGE_PERCENT 0.3

/* One catalog takes all logs of a side, so that each program's symbols are read once. */
struct function_side {
	struct catalog *catalog;
	struct labels *labels;
	struct profile profile; /* of the latest run, like the next three */
	struct selection selection;
	struct flat flat;
	struct unresolved unresolved;
	ARRAY(bool) is_counted; /* by label: among the uses of its name */
	uint64_t total;
};

struct function_test {
	const char *name;
	const char *object;
	size_t rank; /* for its share of the risk */
	uint64_t latest[DIFF_SIDES];
	uint64_t totals[DIFF_SIDES];
	struct evidence evidence;
};

struct function_tests {
	struct function_side sides[DIFF_SIDES];
	struct diff_matches matches;
	ARRAY(struct function_test) functions;
	size_t pair_count;
	uint64_t samples;
	uint64_t unresolved_samples;
};

struct error *function_tests_create(struct function_tests **out)
{
	static const struct symbolizer_options symbols = { 0 };
	struct function_tests *tests;

	TRY_ALLOC(*out = tests = calloc(1, sizeof(*tests)));
	for (struct function_side *side = tests->sides; side < tests->sides + DIFF_SIDES; side++) {
		TRY(catalog_create(&symbols, &side->catalog));
		TRY(labels_create(side->catalog, (struct label_options){ .by = BY_FUNCTION },
				  &side->labels));
		side->profile = profile_empty(side->catalog, 0);
	}
	return NULL;
}

void function_tests_destroy(struct function_tests *tests)
{
	for (struct function_side *side = tests->sides; side < tests->sides + DIFF_SIDES; side++) {
		free(side->is_counted.items);
		flat_release(&side->flat);
		profile_release(&side->profile);
		labels_cleanup(&side->labels);
		catalog_cleanup(&side->catalog);
	}
	diff_matches_release(&tests->matches);
	free(tests->functions.items);
	free(tests);
}

static struct error *take_samples(void *context, const struct catalog_input *input,
				  const struct log_block *block)
{
	return profile_add(context, input->samples.items, input->samples.count);
}

struct error *function_tests_read(struct function_tests *tests, enum diff_side_index index,
				  const char *log_path)
{
	struct function_side *side = &tests->sides[index];
	struct profile_options options = { .sources = (char *const *)&log_path, .source_count = 1 };

	profile_clear(&side->profile);
	side->unresolved = (struct unresolved){ 0 };
	TRY(load_samples(side->catalog, &options, take_samples, &side->profile, NULL));
	TRY(selection_choose(&side->profile, NULL, WEIGH_EVENTS, &side->selection));
	TRY(flat_of_profile(&side->flat, &side->profile, &side->selection, side->labels));
	TRY(unresolved_count(&side->selection, &side->profile, &side->unresolved));
	TRY(ARRAY_RESIZE(&side->is_counted, labels_count(side->labels)));
	ARRAY_EACH(row, &side->flat) {
		if (!side->is_counted.items[row->label])
			TRY(diff_matches_count(&tests->matches, index,
					       labels_get(side->labels, row->label)));
		side->is_counted.items[row->label] = true;
	}
	return NULL;
}

static struct error *add_weights(struct function_tests *tests, enum diff_side_index index)
{
	struct function_side *side = &tests->sides[index];

	side->total += side->flat.whole.amount;
	tests->samples += side->flat.whole.samples;
	tests->unresolved_samples += side->unresolved.samples;
	ARRAY_EACH(row, &side->flat) {
		const struct label *label = labels_get(side->labels, row->label);
		struct diff_match *match;

		if (!row->self.samples)
			continue;
		TRY(diff_matches_find(&tests->matches, label, &match));
		if (!match->row_plus_one) {
			TRY(ARRAY_PUSH(&tests->functions, (struct function_test){ label->name }));
			match->row_plus_one = tests->functions.count;
		}

		struct function_test *function = &tests->functions.items[match->row_plus_one - 1];

		/* A function that both sides have takes its object from the newer, as in diff. */
		if (!function->object || index == DIFF_AFTER)
			function->object = label->object;
		function->latest[index] += row->self.amount;
		function->totals[index] += row->self.amount;
	}
	return NULL;
}

static int compare_latest(const void *first, const void *second)
{
	const struct function_test *a = *(struct function_test *const *)first;
	const struct function_test *b = *(struct function_test *const *)second;
	int order = COMPARE(b->latest[DIFF_BEFORE] + b->latest[DIFF_AFTER],
			    a->latest[DIFF_BEFORE] + a->latest[DIFF_AFTER]);

	return order ?: strcmp(a->name, b->name);
}

/* Heavy functions get more of the risk. Their rank is fixed at first sight, and favours no side. */
static struct error *rank_new_functions(struct function_tests *tests, size_t first)
{
	AUTO_ARRAY ARRAY(struct function_test *) newcomers = { 0 };

	for (size_t i = first; i < tests->functions.count; i++)
		TRY(ARRAY_PUSH(&newcomers, &tests->functions.items[i]));
	ARRAY_SORT(&newcomers, compare_latest);
	ARRAY_EACH(function, &newcomers)
		(*function)->rank = first++;
	return NULL;
}

struct error *function_tests_add_pair(struct function_tests *tests)
{
	size_t known = tests->functions.count;
	struct weight both = tests->sides[DIFF_BEFORE].flat.whole;

	weight_add(&both, tests->sides[DIFF_AFTER].flat.whole);
	TRY(add_weights(tests, DIFF_BEFORE));
	TRY(add_weights(tests, DIFF_AFTER));
	TRY(rank_new_functions(tests, known));
	tests->pair_count++;
	ARRAY_EACH(function, &tests->functions) {
		uint64_t *latest = function->latest;

		if (latest[DIFF_BEFORE] || latest[DIFF_AFTER])
			evidence_add(&function->evidence,
				     (double)latest[DIFF_AFTER] - (double)latest[DIFF_BEFORE],
				     (double)both.amount / (double)both.samples);
		latest[DIFF_BEFORE] = latest[DIFF_AFTER] = 0;
	}
	return NULL;
}

static int compare_changes(const void *first, const void *second)
{
	const struct function_change *a = first, *b = second;

	return COMPARE(fabs(b->percent), fabs(a->percent)) ?: strcmp(a->name, b->name);
}

struct error *function_tests_judge(const struct function_tests *tests, double risk,
				   struct function_changes *changes)
{
	const struct selection *selection = &tests->sides[DIFF_AFTER].selection;
	double whole = (double)(tests->sides[DIFF_BEFORE].total ?: tests->sides[DIFF_AFTER].total);
	double pairs = (double)tests->pair_count;

	changes->count = 0;
	changes->event = tests->samples ? selection->name : NULL;
	changes->unit = selection->unit;
	changes->samples = tests->samples;
	changes->unresolved_samples = tests->unresolved_samples;
	ARRAY_EACH(function, &tests->functions) {
		double before = (double)function->totals[DIFF_BEFORE];
		double after = (double)function->totals[DIFF_AFTER];
		struct function_change change = { function->name,
						  function->object,
						  { before / pairs, after / pairs },
						  100 * (after - before) / whole };

		if (fabs(change.percent) >= SMALLEST_CHANGE_PERCENT &&
		    evidence_proves_change(&function->evidence,
					   risk * evidence_risk_share(function->rank)))
			TRY(ARRAY_PUSH(changes, change));
	}
	ARRAY_SORT(changes, compare_changes);
	return NULL;
}
