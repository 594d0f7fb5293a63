#include "tui/accumulator.h"

void accumulator_init(struct accumulator *accumulator, struct catalog *catalog, bool is_for_pmcstat)
{
	struct stack_counts empty = stack_counts_empty(catalog);

	*accumulator = (struct accumulator){ .catalog = catalog,
					     .is_for_pmcstat = is_for_pmcstat,
					     .totals = profile_empty(catalog, 0) };
	accumulator->accumulated = accumulator->pending = empty;
	accumulator->open_delta = accumulator->last_delta = empty;
}

static void each_stack_counts(struct accumulator *accumulator, void (*apply)(struct stack_counts *))
{
	apply(&accumulator->accumulated);
	apply(&accumulator->pending);
	apply(&accumulator->open_delta);
	apply(&accumulator->last_delta);
}

void accumulator_release(struct accumulator *accumulator)
{
	profile_release(&accumulator->totals);
	free(accumulator->live_heap.items);
	reservoir_release(&accumulator->reservoir);
	recent_samples_release(&accumulator->recent);
	recent_samples_release(&accumulator->frozen_recent);
	each_stack_counts(accumulator, stack_counts_release);
}

struct error *accumulator_count(struct accumulator *accumulator, const struct log_sample *samples,
				size_t count)
{
	struct catalog *catalog = accumulator->catalog;

	if (accumulator->is_for_pmcstat)
		return profile_add(&accumulator->totals, samples, count);
	for (size_t i = 0; i < count; i++) {
		struct log_sample sample = samples[i];
		struct catalog_node innermost = *catalog_node(catalog, sample.stack);

		if (catalog->events.items[sample.event].leader == sample.event)
			time_histogram_add(&accumulator->histogram, sample.time_ns);
		TRY(catalog_add_node(catalog, innermost.end, innermost.frame, &sample.stack));
		TRY(profile_add(&accumulator->totals, &sample, 1));
	}
	return reservoir_add(&accumulator->reservoir, catalog, samples, count);
}

struct error *accumulator_show(struct accumulator *accumulator, const struct log_sample *samples,
			       size_t count)
{
	TRY(accumulator->is_for_pmcstat ? stack_counts_add(&accumulator->open_delta, samples, count)
					: recent_samples_add(&accumulator->recent, samples, count));
	return stack_counts_add(accumulator->is_frozen ? &accumulator->pending
						       : &accumulator->accumulated,
				samples, count);
}

void accumulator_reset(struct accumulator *accumulator, uint64_t now_ns)
{
	each_stack_counts(accumulator, stack_counts_clear);
	recent_samples_clear(&accumulator->recent, now_ns);
	recent_samples_clear(&accumulator->frozen_recent, now_ns);
}

struct error *accumulator_freeze(struct accumulator *accumulator, bool is_frozen, uint64_t now_ns)
{
	if (is_frozen == accumulator->is_frozen)
		return NULL;
	accumulator->is_frozen = is_frozen;
	accumulator->frozen_ns = now_ns;
	if (is_frozen)
		return recent_samples_copy(&accumulator->frozen_recent, &accumulator->recent,
					   now_ns);
	TRY(stack_counts_merge(&accumulator->accumulated, &accumulator->pending));
	stack_counts_release(&accumulator->pending);
	recent_samples_release(&accumulator->frozen_recent);
	return NULL;
}

void accumulator_end_delta(struct accumulator *accumulator)
{
	if (accumulator->is_frozen)
		return;

	struct stack_counts older = accumulator->last_delta;

	accumulator->last_delta = accumulator->open_delta;
	accumulator->open_delta = older;
	stack_counts_clear(&accumulator->open_delta);
}

struct error *accumulator_sum_recent(const struct accumulator *accumulator, uint64_t now_ns,
				     struct profile *profile, uint64_t *length_ns)
{
	const struct recent_samples *recent = &accumulator->recent;

	if (accumulator->is_frozen) {
		recent = &accumulator->frozen_recent;
		now_ns = accumulator->frozen_ns;
	}
	*length_ns = now_ns - recent_samples_since_ns(recent, now_ns);
	return recent_samples_sum(recent, now_ns, profile);
}
