#include "report/diff.h"

#include <math.h>
#include <strings.h>

#include "base/text.h"

#define NOISE_DEVIATIONS 3.0
#define ANY_OBJECT UINT32_MAX

/*
 * A name matches whatever its object, since builds differ in their file names, unless one side
 * has it in several objects.
 */
struct match_key {
	uint32_t name;
	uint32_t object; /* a name too, or ANY_OBJECT */
};

struct match {
	struct match_key key;
	uint32_t uses[DIFF_SIDES];
	bool has_inlines[DIFF_SIDES];
	bool lacks_file[DIFF_SIDES];
	uint32_t row_plus_one;
	const char *path;
};

static struct error *load_side(struct diff *diff, enum diff_side_index index)
{
	struct profile_options options = diff->options->profile;
	struct diff_side *side = &diff->sides[index];

	options.sources += index;
	options.source_count = 1;
	options.event = NULL;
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
		notice(options->symbols.messages,
		       "comparing %s with %s, which may not count the same", before->name,
		       after->name);
	return NULL;
}

static struct error *intern_match(struct diff *diff, const char *name, const char *object,
				  struct match **out)
{
	struct match_key key = { .object = ANY_OBJECT };
	uint32_t id;

	TRY(names_intern(&diff->names, name, &key.name));
	if (object)
		TRY(names_intern(&diff->names, object, &key.object));
	TRY(table_intern(&diff->matches, &key, &id, NULL));
	*out = table_row(&diff->matches, id);
	return NULL;
}

static struct error *find_match(struct diff *diff, const struct label *label, struct match **out)
{
	TRY(intern_match(diff, label->name, NULL, out));
	if ((*out)->uses[DIFF_BEFORE] > 1 || (*out)->uses[DIFF_AFTER] > 1)
		TRY(intern_match(diff, label->name, label->object, out));
	if (!(*out)->path)
		(*out)->path = label->path;
	return NULL;
}

struct error *diff_common_path(struct diff *diff, const struct label *label, const char **out)
{
	struct match *match;

	TRY(find_match(diff, label, &match));
	*out = match->path;
	return NULL;
}

static struct error *label_sides(struct diff *diff, bool skips_inlines)
{
	enum grouping by = diff->options->by;
	/* Ids and folders change from run to run. */
	struct label_options options = { .by = by,
					 .merges_namesakes =
						 by == BY_OBJECT || grouping_is_of_samples(by),
					 .skips_inlines = skips_inlines };

	for (struct diff_side *side = diff->sides; side < diff->sides + DIFF_SIDES; side++) {
		if (side->labels)
			labels_destroy(TAKE(side->labels));
		TRY(labels_create(side->analysis->catalog, options, &side->labels));
	}
	return NULL;
}

static struct error *survey_inlines(struct diff *diff, enum diff_side_index index)
{
	const struct diff_side *side = &diff->sides[index];
	const struct catalog *catalog = side->analysis->catalog;

	for (uint32_t frame = 0; frame < catalog->frames.count; frame++) {
		struct label_chain chain;
		struct elf_file *file;
		struct match *match;

		TRY(labels_of_frame(side->labels, frame, &chain));
		TRY(symbolizer_object_file(catalog->symbolizer,
					   catalog_frame(catalog, frame)->object, &file));
		TRY(intern_match(diff, labels_get(side->labels, chain.ids[chain.count - 1])->name,
				 NULL, &match));
		match->has_inlines[index] |= chain.count > 1;
		match->lacks_file[index] |= !file;
	}
	return NULL;
}

/*
 * After a rebuild, the older log has only the names that it carries, and no inlined ones. Work
 * would then seem to have moved from each function into those that are inlined in it.
 */
static struct error *even_out_inlines(struct diff *diff)
{
	if (diff->options->by != BY_FUNCTION)
		return NULL;
	TRY(survey_inlines(diff, DIFF_BEFORE));
	TRY(survey_inlines(diff, DIFF_AFTER));
	for (size_t id = 0; id < diff->matches.count; id++) {
		const struct match *match = table_row(&diff->matches, id);
		size_t plain = match->has_inlines[DIFF_BEFORE] ? DIFF_AFTER : DIFF_BEFORE;

		if (match->has_inlines[DIFF_BEFORE] == match->has_inlines[DIFF_AFTER] ||
		    !match->lacks_file[plain])
			continue;
		notice(diff->options->profile.symbols.messages,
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
	if (!side->flat.whole.amount)
		return error_create("%s: there is nothing of %s to compare", side->source,
				    side->analysis->selection.name);
	ARRAY_EACH(row, &side->flat) {
		struct match *match;

		TRY(intern_match(diff, labels_get(side->labels, row->label)->name, NULL, &match));
		match->uses[index]++;
	}
	return NULL;
}

static struct error *add_rows(struct diff *diff, enum diff_side_index index)
{
	const struct diff_side *side = &diff->sides[index];

	ARRAY_EACH(summed, &side->flat) {
		const struct label *label = labels_get(side->labels, summed->label);
		struct match *match;

		TRY(find_match(diff, label, &match));
		if (!match->row_plus_one) {
			TRY(ARRAY_PUSH(&diff->rows, (struct diff_row){ label->name, label->object,
								       label->path }));
			match->row_plus_one = diff->rows.count;
		}

		struct diff_row *row = &diff->rows.items[match->row_plus_one - 1];

		weight_add(&row->self[index], summed->self);
		weight_add(&row->total[index], summed->total);
	}
	return NULL;
}

/* Samples fall as a Poisson process does; each is taken to weigh as much as their mean. */
static double weight_variance(struct weight weight)
{
	double amount = (double)weight.amount;

	return weight.samples ? amount * amount / (double)weight.samples : 0;
}

/* Of part / (part + rest), in percentage points. With equal periods it is the binomial's. */
static double share_variance(struct weight part, struct weight whole)
{
	struct weight rest = { whole.samples - part.samples, whole.amount - part.amount };
	double share = percent_of(part.amount, whole.amount);

	return (pow(100 - share, 2) * weight_variance(part) +
		pow(share, 2) * weight_variance(rest)) /
	       pow((double)whole.amount, 2);
}

static void judge_row(const struct diff *diff, struct diff_row *row)
{
	struct weight before = row->self[DIFF_BEFORE], after = row->self[DIFF_AFTER];
	struct weight all_before = diff->sides[DIFF_BEFORE].flat.whole;
	struct weight all_after = diff->sides[DIFF_AFTER].flat.whole;
	double share_deviation =
		sqrt(share_variance(before, all_before) + share_variance(after, all_after));
	double weight_deviation = sqrt(weight_variance(before) + weight_variance(after));

	row->share_change = percent_of(after.amount, all_after.amount) -
			    percent_of(before.amount, all_before.amount);
	row->weight_change = (double)after.amount - (double)before.amount;
	row->share_is_noise = fabs(row->share_change) <= NOISE_DEVIATIONS * share_deviation;
	row->weight_is_noise = fabs(row->weight_change) <= NOISE_DEVIATIONS * weight_deviation;
}

static int compare_rows(const void *first, const void *second)
{
	const struct diff_row *a = first, *b = second;
	/* Rounded, so that changes that are equal but for their last bits go on to the weight. */
	int order = COMPARE(round(fabs(b->share_change) * 1e6), round(fabs(a->share_change) * 1e6));

	if (!order)
		order = COMPARE(fabs(b->weight_change), fabs(a->weight_change));
	if (!order)
		order = COMPARE(b->total[DIFF_AFTER].amount, a->total[DIFF_AFTER].amount);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->object, b->object);
}

struct error *diff_create(const struct diff_options *options, struct diff **out)
{
	AUTO(diff) *diff = NULL;

	TRY_ALLOC(diff = malloc(sizeof(*diff)));
	*diff = (struct diff){ .options = options,
			       .matches = TABLE_OF(struct match_key, struct match),
			       .names = names_empty() };
	TRY(load_side(diff, DIFF_BEFORE));
	TRY(load_side(diff, DIFF_AFTER));
	TRY(select_events(diff));
	TRY(label_sides(diff, false));
	TRY(even_out_inlines(diff));
	TRY(sum_side(diff, DIFF_BEFORE));
	TRY(sum_side(diff, DIFF_AFTER));
	/* A row that both sides have takes its object from the newer. */
	TRY(add_rows(diff, DIFF_AFTER));
	TRY(add_rows(diff, DIFF_BEFORE));
	ARRAY_EACH(row, &diff->rows)
		judge_row(diff, row);
	ARRAY_SORT(&diff->rows, compare_rows);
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
	table_release(&diff->matches);
	names_release(&diff->names);
	free(diff);
}
