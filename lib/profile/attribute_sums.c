#include "profile/attribute_sums.h"

struct attribute_sums attribute_sums_empty(enum log_attribute_kind kind,
					   const struct profile_options *options)
{
	return (struct attribute_sums){ .kind = kind,
					.keeps_stacks = options->filter.focus.count ||
							options->filter.ignore.count };
}

void attribute_sums_release(struct attribute_sums *sums)
{
	TABLE_RELEASE(sums);
	free(sums->latest.items);
}

static struct error *add(struct attribute_sums *sums, struct attribute_key key,
			 struct weight weight, uint64_t latency, uint64_t timed_samples)
{
	struct attribute_sum *sum;

	TRY(TABLE_INTERN(sums, key, &sum, NULL));
	weight_add(&sum->weight, weight);
	sum->latency += latency;
	sum->timed_samples += timed_samples;
	return NULL;
}

/* memcmp would load in whole words what was just stored in halves, which stalls. */
static bool keys_are_equal(struct attribute_key a, struct attribute_key b)
{
	return a.attribute == b.attribute && a.earlier == b.earlier && a.event == b.event &&
	       a.stack == b.stack;
}

static struct error *add_ref(struct attribute_sums *sums, struct attribute_key key,
			     struct weight weight, uint32_t latency)
{
	uint32_t *latest = &sums->latest.items[key.attribute];
	struct attribute_sum *sum = sums->count ? &sums->items[*latest] : NULL;

	if (!sum || !keys_are_equal(sum->key, key)) {
		TRY(TABLE_INTERN(sums, key, &sum, NULL));
		*latest = sum - sums->items;
	}
	weight_add(&sum->weight, weight);
	sum->latency += latency;
	sum->timed_samples += latency != 0;
	return NULL;
}

struct error *attribute_sums_see(void *context, const struct catalog *catalog,
				 const struct catalog_input *input)
{
	struct attribute_sums *sums = context;

	TRY(ARRAY_RESIZE(&sums->latest, catalog->attributes.count));
	ARRAY_EACH(sample, &input->samples) {
		struct attribute_key key = { ATTRIBUTE_NONE, ATTRIBUTE_NONE, sample->event,
					     sums->keeps_stacks ? sample->stack : 0 };
		struct weight weight = { 1, sample->period };

		for (size_t i = sample->attribute_count; i-- > 0;) {
			struct log_attribute_ref ref =
				input->attribute_refs.items[sample->first_attribute + i];

			if (catalog_attribute(catalog, ref.id)->kind != sums->kind)
				continue;
			key.earlier = sums->keeps_earlier ? key.attribute : ATTRIBUTE_NONE;
			key.attribute = ref.id;
			TRY(add_ref(sums, key, weight, ref.latency));
		}
		if (key.attribute == ATTRIBUTE_NONE)
			TRY(add(sums, key, weight, 0, 0));
	}
	return NULL;
}

static void select_event_that_has_some(const struct attribute_sums *sums, struct analysis *analysis)
{
	uint32_t first = LOG_MOST_EVENTS;

	ARRAY_EACH(sum, sums) {
		if (sum->key.attribute == ATTRIBUTE_NONE)
			continue;
		if (selection_has(&analysis->selection, sum->key.event))
			return;
		first = MIN(first, sum->key.event);
	}
	if (first < LOG_MOST_EVENTS)
		analysis->selection =
			selection_of(analysis->catalog, first, analysis->selection.weighing);
}

struct error *attribute_sums_finish(struct attribute_sums *sums, struct analysis *analysis,
				    const struct profile_options *options)
{
	SCOPED(attribute_sums) all = *sums;

	*sums = (struct attribute_sums){ .kind = all.kind };
	if (!options->event)
		select_event_that_has_some(&all, analysis);
	ARRAY_EACH(sum, &all) {
		struct attribute_key key = sum->key;
		bool passes = selection_has(&analysis->selection, key.event);

		if (passes && all.keeps_stacks)
			TRY(stack_filter_apply(analysis->stacks, &key.stack, &passes));
		if (!passes)
			continue;
		sums->has_any |= key.attribute != ATTRIBUTE_NONE;
		TRY(add(sums, (struct attribute_key){ key.attribute, key.earlier },
			selection_weigh(&analysis->selection, sum->weight), sum->latency,
			sum->timed_samples));
	}
	return NULL;
}

struct error *analysis_create_with_branches(const struct profile_options *options,
					    struct attribute_sums *sums, struct analysis **out)
{
	*sums = attribute_sums_empty(LOG_ATTRIBUTE_BRANCH, options);
	sums->keeps_earlier = true;
	TRY(analysis_create_observed(options, 0,
				     &(struct analysis_observer){ attribute_sums_see, sums }, out));
	return attribute_sums_finish(sums, *out, options);
}
