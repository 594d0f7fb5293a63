#include "report/diff.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "report/diff_matches.h"

/* Between runs of one program, a busy machine changes a function's weight by up to this factor. */
#define RUN_TO_RUN_FACTOR 1.3
/* And all functions alike by this much: a busy sibling thread alone can halve a core's speed. */
#define MACHINE_SPEED_FACTOR 2.5

const char *const diff_side_names[DIFF_SIDES] = { "before", "after" };

static struct error *load_side(struct diff *diff, enum diff_side_index index)
{
	struct profile_options options = diff->options->profile;
	struct diff_side *side = &diff->sides[index];

	options.sources += index;
	options.source_count = 1;
	options.event = NULL;
	options.is_one_side = true;
	side->source = options.sources[0];
	return analysis_create(&options, grouping_keys(diff->options->by), &side->analysis);
}

static struct error *select_event(struct diff *diff, enum diff_side_index index, const char *name)
{
	struct diff_side *side = &diff->sides[index];

	return error_context(selection_find(side->analysis->catalog, name,
					    diff->options->profile.weighing,
					    &side->analysis->selection),
			     "%s", side->source);
}

/* The event of the first log is looked for in the second, without its modifiers if need be. */
static struct error *select_events(struct diff *diff)
{
	const struct selection *before = &diff->sides[DIFF_BEFORE].analysis->selection;
	const struct selection *after = &diff->sides[DIFF_AFTER].analysis->selection;
	const struct profile_options *options = &diff->options->profile;
	AUTO_FREE char *bare = NULL;

	if (options->event)
		TRY(select_event(diff, DIFF_BEFORE, options->event));
	TRY_ALLOC(bare = strndup(before->name, selection_bare_length(before->name)));
	if (!error_absent(select_event(diff, DIFF_AFTER, before->name)))
		TRY(select_event(diff, DIFF_AFTER, bare));
	if (strcasecmp(before->name, after->name) != 0)
		notice(load_warning_stream(options),
		       "comparing %s with %s, which may not count the same", before->name,
		       after->name);
	return NULL;
}

/* Two events of one name still differ if only one of them could see the kernel. */
static void warn_of_kernel(const struct diff *diff)
{
	bool lacks_kernel[DIFF_SIDES];

	for (size_t index = 0; index < DIFF_SIDES; index++) {
		const struct analysis *analysis = diff->sides[index].analysis;

		lacks_kernel[index] =
			analysis->catalog->events.items[analysis->selection.event].excludes_kernel;
	}
	if (lacks_kernel[DIFF_BEFORE] == lacks_kernel[DIFF_AFTER])
		return;
	ARRAY_EACH(pattern, &diff->options->profile.filter.ignore)
		if (strcasecmp(*pattern, "@kernel") == 0)
			return;

	size_t without = lacks_kernel[DIFF_BEFORE] ? DIFF_BEFORE : DIFF_AFTER;

	notice(load_warning_stream(&diff->options->profile),
	       "%s has user space only, but %s has the kernel too, which will look like a change; "
	       "add --ignore @kernel to compare user space",
	       diff->sides[without].source, diff->sides[DIFF_AFTER - without].source);
}

struct error *diff_common_path(struct diff *diff, const struct label *label, const char **out)
{
	struct diff_match *match;

	TRY(diff_matches_find(diff->matches, label, &match));
	*out = match->path;
	return NULL;
}

static struct error *label_sides(struct diff *diff, bool skips_inlines)
{
	enum grouping by = diff->options->by;
	/* PIDs, TIDs and the folders of objects change from run to run, so only names count. */
	struct label_options options = { .by = by,
					 .merges_equal_names =
						 by == BY_OBJECT || grouping_is_of_samples(by),
					 .skips_inlines = skips_inlines };

	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++) {
		if (side->labels)
			labels_destroy(TAKE(side->labels));
		TRY(labels_create(side->analysis->catalog, options, &side->labels));
	}
	return NULL;
}

static struct error *note_inlines(struct diff *diff, enum diff_side_index index)
{
	const struct diff_side *side = &diff->sides[index];
	const struct catalog *catalog = side->analysis->catalog;

	for (uint32_t frame = 0; frame < catalog->frames.count; frame++) {
		struct label_chain chain;
		struct elf_file *file;
		struct diff_match *match;

		TRY(labels_of_frame(side->labels, frame, &chain));
		TRY(symbolizer_object_file(catalog->symbolizer,
					   catalog_frame(catalog, frame)->object, &file));
		TRY(diff_matches_of_name(diff->matches,
					 labels_get(side->labels, chain.ids[chain.count - 1])->name,
					 &match));
		match->has_inlines[index] |= chain.count > 1;
		match->lacks_file[index] |= !file;
	}
	return NULL;
}

/*
 * After a rebuild, the older log has only the names that it carries, and no inlined ones. Work
 * would then seem to have moved from each function into those that are inlined in it.
 */
static struct error *drop_one_sided_inlines(struct diff *diff)
{
	if (diff->options->by != BY_FUNCTION)
		return NULL;
	TRY(note_inlines(diff, DIFF_BEFORE));
	TRY(note_inlines(diff, DIFF_AFTER));
	ARRAY_EACH(match, diff->matches) {
		size_t plain = match->has_inlines[DIFF_BEFORE] ? DIFF_AFTER : DIFF_BEFORE;

		if (match->has_inlines[DIFF_BEFORE] == match->has_inlines[DIFF_AFTER] ||
		    !match->lacks_file[plain])
			continue;
		notice(load_warning_stream(&diff->options->profile),
		       "a build that %s sampled is gone, so neither side shows inlined functions",
		       diff->sides[plain].source);
		return label_sides(diff, true);
	}
	return NULL;
}

static struct error *sum_side(struct diff *diff, enum diff_side_index index)
{
	struct diff_side *side = &diff->sides[index];

	TRY(flat_of_profile(&side->flat, &side->analysis->profile, &side->analysis->selection,
			    side->labels));
	/* What --focus looks for may well be on one side only. */
	if (!selection_total(&side->analysis->selection, &side->analysis->unfocused).amount)
		return error_create("%s: there is nothing of %s to compare", side->source,
				    side->analysis->selection.name);
	if (diff->options->by != BY_OBJECT && !grouping_is_of_samples(diff->options->by))
		TRY(unresolved_count(&side->analysis->selection, &side->analysis->profile,
				     &side->unresolved));
	ARRAY_EACH(row, &side->flat)
		TRY(diff_matches_count(diff->matches, index, labels_get(side->labels, row->label)));
	return NULL;
}

static struct error *add_rows(struct diff *diff, enum diff_side_index index,
			      const struct flat *flat, struct diff_rows *rows)
{
	const struct diff_side *side = &diff->sides[index];

	ARRAY_EACH(summed, flat) {
		const struct label *label = labels_get(side->labels, summed->label);
		struct diff_match *match;

		TRY(diff_matches_find(diff->matches, label, &match));
		if (!match->row_plus_one) {
			TRY(ARRAY_PUSH(rows, (struct diff_row){
						     label->name,
						     label->object,
						     label->path,
						     labels_is_system(side->labels, summed->label),
						     label->is_unresolved,
						     { LABEL_NONE, LABEL_NONE } }));
			match->row_plus_one = rows->count;
		}

		struct diff_row *row = &rows->items[match->row_plus_one - 1];

		row->labels[index] = summed->label;
		weight_add(&row->self.sides[index], summed->self);
		weight_add(&row->total.sides[index], summed->total);
	}
	return NULL;
}

/* Takes samples to be a Poisson process, and each to have the mean period. */
static double weight_variance(struct weight weight)
{
	double amount = (double)weight.amount;

	return weight.samples ? amount * amount / (double)weight.samples : 0;
}

/* The variance of part / whole, in percentage points. With equal periods it is binomial. */
static double share_variance(struct weight part, struct weight whole)
{
	struct weight rest = { whole.samples - part.samples, whole.amount - part.amount };
	double share = percent_of(part.amount, whole.amount);

	if (!whole.amount)
		return 0;
	return (pow(100 - share, 2) * weight_variance(part) +
		pow(share, 2) * weight_variance(rest)) /
	       pow((double)whole.amount, 2);
}

static bool is_within(double factor, double before, double after)
{
	return fmax(before, after) <= factor * fmin(before, after);
}

static void judge_change(const struct diff *diff, struct diff_change *change)
{
	struct weight before = change->sides[DIFF_BEFORE], after = change->sides[DIFF_AFTER];
	struct weight all_before = diff->sides[DIFF_BEFORE].flat.whole;
	struct weight all_after = diff->sides[DIFF_AFTER].flat.whole;
	double share_deviation =
		sqrt(share_variance(before, all_before) + share_variance(after, all_after));
	double weight_deviation = sqrt(weight_variance(before) + weight_variance(after));
	double share_before = percent_of(before.amount, all_before.amount);
	double share_after = percent_of(after.amount, all_after.amount);

	change->share = share_after - share_before;
	change->weight = (double)after.amount - (double)before.amount;
	change->deviations = change->share ? fabs(change->share) / share_deviation : 0;
	/* A share is judged by its odds: the row's weight against that of all the rest. */
	change->share_is_noise = change->deviations <= DIFF_NOISE_DEVIATIONS ||
				 is_within(RUN_TO_RUN_FACTOR, share_before * (100 - share_after),
					   share_after * (100 - share_before));
	change->weight_is_noise =
		fabs(change->weight) <= DIFF_NOISE_DEVIATIONS * weight_deviation ||
		is_within(change->share_is_noise ? MACHINE_SPEED_FACTOR : RUN_TO_RUN_FACTOR,
			  (double)before.amount, (double)after.amount);
}

static int compare_changes(const struct diff_change *a, const struct diff_change *b)
{
	/* Rounded, so that changes that are equal but for their last bits go on to the weight. */
	int order = COMPARE(round(fabs(b->share) * 1e6), round(fabs(a->share) * 1e6));

	return order ?: COMPARE(fabs(b->weight), fabs(a->weight));
}

static int compare_rows(const void *first, const void *second, void *sort)
{
	const struct diff_row *a = first, *b = second;
	int by_self = compare_changes(&a->self, &b->self);
	int by_total = compare_changes(&a->total, &b->total);
	int order = *(enum flat_order *)sort == SORT_SELF ? by_self ?: by_total : by_total ?: by_self;

	if (!order)
		order = COMPARE(b->total.sides[DIFF_AFTER].amount,
				a->total.sides[DIFF_AFTER].amount);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->object, b->object);
}

static struct error *compare_tables(struct diff *diff, const struct flat *before,
				    const struct flat *after, enum flat_order order,
				    struct diff_rows *rows)
{
	ARRAY_EACH(match, diff->matches)
		match->row_plus_one = 0;
	/* A row that both sides have takes its object from the newer. */
	TRY(add_rows(diff, DIFF_AFTER, after, rows));
	TRY(add_rows(diff, DIFF_BEFORE, before, rows));
	ARRAY_EACH(row, rows) {
		judge_change(diff, &row->self);
		judge_change(diff, &row->total);
	}
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &order);
	return NULL;
}

static struct error *find_neighbors(const struct diff *diff, enum diff_side_index index,
				    struct neighbors *out)
{
	const struct diff_side *side = &diff->sides[index];

	return neighbors_of_profile(out, &side->analysis->profile, &side->analysis->selection,
				    side->labels, diff->options->function);
}

static struct error *compare_neighbors(struct diff *diff)
{
	SCOPED(neighbors) before = { 0 }, after = { 0 };

	TRY(find_neighbors(diff, DIFF_BEFORE, &before));
	TRY(find_neighbors(diff, DIFF_AFTER, &after));
	if (!before.matches.count && !after.matches.count)
		return stack_filter_no_match(diff->sides[DIFF_AFTER].labels, "--function",
					     diff->options->function);
	TRY(compare_tables(diff, &before.matches, &after.matches, SORT_TOTAL, &diff->rows));
	TRY(compare_tables(diff, &before.callers, &after.callers, SORT_TOTAL, &diff->callers));
	return compare_tables(diff, &before.callees, &after.callees, SORT_TOTAL, &diff->callees);
}

/* One line is enough: it is for the side that has the larger share of samples without a name. */
static void warn_of_names(const struct diff *diff)
{
	const struct diff_side *before = &diff->sides[DIFF_BEFORE],
			       *after = &diff->sides[DIFF_AFTER];
	const struct diff_side *worse =
		percent_of(before->unresolved.samples, before->unresolved.all_samples) >
				percent_of(after->unresolved.samples, after->unresolved.all_samples)
			? before
			: after;

	unresolved_warn(&worse->unresolved, worse->analysis->catalog,
			load_warning_stream(&diff->options->profile));
}

struct error *diff_create(const struct diff_options *options, struct diff **out)
{
	AUTO(diff) *diff = NULL;

	TRY_ALLOC(diff = calloc(1, sizeof(*diff)));
	diff->options = options;
	TRY_ALLOC(diff->matches = calloc(1, sizeof(*diff->matches)));
	TRY(load_side(diff, DIFF_BEFORE));
	TRY(load_side(diff, DIFF_AFTER));
	TRY(select_events(diff));
	TRY(label_sides(diff, false));
	TRY(drop_one_sided_inlines(diff));
	TRY(sum_side(diff, DIFF_BEFORE));
	TRY(sum_side(diff, DIFF_AFTER));
	if (!diff->sides[DIFF_BEFORE].flat.whole.amount &&
	    !diff->sides[DIFF_AFTER].flat.whole.amount)
		return error_create("no sample of either log passes the filters");
	warn_of_kernel(diff);
	warn_of_names(diff);
	if (options->function)
		TRY(compare_neighbors(diff));
	else
		TRY(compare_tables(diff, &diff->sides[DIFF_BEFORE].flat,
				   &diff->sides[DIFF_AFTER].flat, options->profile.order,
				   &diff->rows));
	*out = TAKE(diff);
	return NULL;
}

void diff_destroy(struct diff *diff)
{
	for (size_t index = 0; index < DIFF_SIDES; index++) {
		flat_release(&diff->sides[index].flat);
		labels_cleanup(&diff->sides[index].labels);
		analysis_cleanup(&diff->sides[index].analysis);
	}
	free(diff->rows.items);
	free(diff->callers.items);
	free(diff->callees.items);
	if (diff->matches)
		diff_matches_release(diff->matches);
	free(diff->matches);
	free(diff);
}
