#include "tui/accumulator.h"

#include "base/clock.h"

void accumulator_init(struct accumulator *accumulator, struct catalog *catalog, bool shows_deltas)
{
	struct stack_counts empty = stack_counts_empty(catalog);

	*accumulator = (struct accumulator){ .whole = profile_empty(catalog, 0),
					     .shows_deltas = shows_deltas };
	accumulator->accumulated = accumulator->held = accumulator->recent = empty;
	for (size_t i = 0; i < ACCUMULATOR_SLICES; i++)
		accumulator->slices[i] = empty;
}

static void each_view(struct accumulator *accumulator, void (*apply)(struct stack_counts *))
{
	apply(&accumulator->accumulated);
	apply(&accumulator->held);
	apply(&accumulator->recent);
	for (size_t i = 0; i < ACCUMULATOR_SLICES; i++)
		apply(&accumulator->slices[i]);
}

void accumulator_release(struct accumulator *accumulator)
{
	profile_release(&accumulator->whole);
	each_view(accumulator, stack_counts_release);
}

struct error *accumulator_count(struct accumulator *accumulator, const struct log_sample *samples,
				size_t count)
{
	const struct log_event *events = accumulator->whole.catalog->events.items;

	for (size_t i = 0; i < count; i++)
		if (events[samples[i].event].leader == samples[i].event)
			time_histogram_add(&accumulator->histogram, samples[i].time_ns);
	return profile_add(&accumulator->whole, samples, count);
}

void accumulator_age(struct accumulator *accumulator, uint64_t now_ns)
{
	uint64_t second = accumulator->shows_deltas ? 0 : now_ns / NS_PER_S;

	if (second > accumulator->second + ACCUMULATOR_SLICES)
		accumulator->second = second - ACCUMULATOR_SLICES;
	while (accumulator->second < second)
		stack_counts_clear(
			&accumulator->slices[++accumulator->second % ACCUMULATOR_SLICES]);
}

struct error *accumulator_show(struct accumulator *accumulator, const struct log_sample *samples,
			       size_t count)
{
	for (size_t i = 0; i < count; i++) {
		accumulator_age(accumulator, samples[i].time_ns);
		TRY(stack_counts_add(&accumulator->slices[accumulator->second % ACCUMULATOR_SLICES],
				     &samples[i], 1));
	}
	return stack_counts_add(accumulator->is_frozen ? &accumulator->held
						       : &accumulator->accumulated,
				samples, count);
}

void accumulator_reset(struct accumulator *accumulator, uint64_t now_ns)
{
	each_view(accumulator, stack_counts_clear);
	accumulator->second = 0;
	accumulator->reset_ns = now_ns;
}

struct error *accumulator_freeze(struct accumulator *accumulator, bool is_frozen)
{
	accumulator->is_frozen = is_frozen;
	if (is_frozen)
		return NULL;
	TRY(stack_counts_merge(&accumulator->accumulated, &accumulator->held));
	stack_counts_clear(&accumulator->held);
	return NULL;
}

struct error *accumulator_refresh(struct accumulator *accumulator)
{
	if (accumulator->is_frozen)
		return NULL;
	stack_counts_clear(&accumulator->recent);
	for (size_t i = 0; i < ACCUMULATOR_SLICES; i++)
		TRY(stack_counts_merge(&accumulator->recent, &accumulator->slices[i]));
	if (accumulator->shows_deltas)
		stack_counts_clear(&accumulator->slices[0]);
	return NULL;
}

double accumulator_rate(const struct accumulator *accumulator, const struct selection *selection,
			uint64_t now_ns)
{
	uint64_t oldest = accumulator->second -
			  MIN(accumulator->second, (uint64_t)ACCUMULATOR_RECENT_SECONDS);
	uint64_t since_ns = MAX(oldest * NS_PER_S, accumulator->reset_ns);
	uint64_t samples = 0;

	for (size_t i = 0; i < ACCUMULATOR_SLICES; i++)
		samples += selection_total(selection, &accumulator->slices[i].by_stack).samples;
	return now_ns > since_ns ? (double)samples * NS_PER_S / (double)(now_ns - since_ns) : 0;
}
