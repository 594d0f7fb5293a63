#include "count/raw_count.h"

#include <math.h>

#include "base/saturating.h"
#include "base/text.h"

/* Counters are enabled and read one after another, so their times never quite agree. */
#define NEARLY_ALL 0.998

void raw_count_add_values(struct raw_count *count, const struct counter_values *values)
{
	/* A thread's counters for each CPU or PMU are all enabled at once, but run in turn. */
	count->value += values->value;
	count->running_ns += values->running_ns;
	count->enabled_ns = MAX(count->enabled_ns, values->enabled_ns);
	count->counter_count++;
}

void raw_counts_finish(const struct evlist *evlist, enum count_scope scope,
		       struct raw_count *counts)
{
	const struct raw_count *clock = &counts[evlist_clock(evlist)];
	bool rotates = evlist->turn_count > 1;
	bool uses_clock = clock->counter_count && (rotates || scope != SCOPE_CPU);

	for (size_t i = 0; i < evlist_clock(evlist); i++) {
		struct raw_count *count = &counts[i];

		if (!count->counter_count) {
			count->missed_ns =
				evlist->evsels[i].lacks_some_cpus ? clock->running_ns : 0;
			continue;
		}
		/* Several counters on one CPU are uncore units, which run side by side. */
		if (scope == SCOPE_CPU)
			count->running_ns /= count->counter_count;
		if (uses_clock && !rotates)
			count->enabled_ns = MAX(count->enabled_ns, clock->running_ns);
		if (evlist->evsels[i].is_software && !rotates)
			count->wanted_ns = count->running_ns;
		else if (uses_clock && (rotates || scope == SCOPE_THREAD_ON_CPUS))
			count->wanted_ns = clock->running_ns;
		else
			count->wanted_ns = count->enabled_ns;
	}
}

static void gather_set(struct counter_set *set, struct raw_count *counts)
{
	counter_set_read(set);
	ARRAY_EACH(counter, &set->counters) {
		const struct counter_values *now = &counter->values;
		const struct counter_values *start = &counter->baseline;

		raw_count_add_values(&counts[counter->evsel],
				     &(struct counter_values){
					     saturating_sub(now->value, start->value),
					     saturating_sub(now->enabled_ns, start->enabled_ns),
					     saturating_sub(now->running_ns, start->running_ns) });
		counts[counter->evsel].is_in_error |= counter->is_in_error;
	}
}

static enum count_scope scope_of(const struct perf_place *place)
{
	return place->tid < 0 ? SCOPE_CPU : place->cpu < 0 ? SCOPE_THREAD : SCOPE_THREAD_ON_CPUS;
}

void raw_counts_add_sets(const struct evlist *evlist, struct raw_count *sums,
			 struct counter_set *const *sets, size_t set_count)
{
	struct raw_count counts[EVENT_MOST_IN_LIST + 1];

	memset(counts, 0, evlist->width * sizeof(*counts));
	for (size_t i = 0; i < set_count; i++)
		gather_set(sets[i], counts);
	raw_counts_finish(evlist, set_count ? scope_of(&sets[0]->place) : SCOPE_THREAD, counts);
	raw_counts_add(evlist, sums, counts);
}

void raw_counts_add(const struct evlist *evlist, struct raw_count *sums,
		    const struct raw_count *more)
{
	for (size_t i = 0; i < evlist->width; i++) {
		sums[i].value += more[i].value;
		sums[i].enabled_ns += more[i].enabled_ns;
		sums[i].running_ns += more[i].running_ns;
		sums[i].wanted_ns += more[i].wanted_ns;
		sums[i].missed_ns += more[i].missed_ns;
		sums[i].counter_count += more[i].counter_count;
		sums[i].is_in_error |= more[i].is_in_error;
	}
}

void raw_counts_subtract(const struct evlist *evlist, struct raw_count *sums,
			 const struct raw_count *less)
{
	for (size_t i = 0; i < evlist->width; i++) {
		sums[i].value = saturating_sub(sums[i].value, less[i].value);
		sums[i].enabled_ns = saturating_sub(sums[i].enabled_ns, less[i].enabled_ns);
		sums[i].running_ns = saturating_sub(sums[i].running_ns, less[i].running_ns);
		sums[i].wanted_ns = saturating_sub(sums[i].wanted_ns, less[i].wanted_ns);
		sums[i].missed_ns = saturating_sub(sums[i].missed_ns, less[i].missed_ns);
	}
}

void raw_counts_over(const struct evlist *evlist, enum count_span span, const struct raw_count *now,
		     struct raw_count *last, struct raw_count *shown)
{
	memcpy(shown, now, evlist->width * sizeof(*now));
	if (span == COUNT_SINCE_LAST_READ)
		raw_counts_subtract(evlist, shown, last);
	memcpy(last, now, evlist->width * sizeof(*now));
}

static bool is_nearly(uint64_t part_ns, uint64_t whole_ns)
{
	return (double)part_ns >= NEARLY_ALL * (double)whole_ns;
}

struct count raw_count_scale(const struct evsel *evsel, const struct raw_count *raw)
{
	struct count count = { COUNT_COUNTED, raw->value, .coverage = 100 };
	uint64_t measured_ns = evsel->lacks_some_cpus ? raw->enabled_ns : raw->running_ns;
	uint64_t wanted_ns = raw->wanted_ns;

	if (evsel->is_refused)
		return (struct count){ .state = evsel->refusal };
	if (!raw->counter_count || raw->is_in_error)
		return (struct count){ .state = COUNT_NOT_COUNTED };
	if (is_nearly(raw->running_ns, wanted_ns))
		wanted_ns = raw->running_ns;
	else if (measured_ns && !is_nearly(measured_ns, wanted_ns))
		count.value = llround((double)raw->value * (double)wanted_ns / (double)measured_ns);
	count.was_multiplexed = !is_nearly(raw->running_ns, MIN(raw->enabled_ns, wanted_ns));
	wanted_ns += raw->missed_ns;
	if (wanted_ns)
		count.coverage = percent_of(raw->running_ns, wanted_ns);
	if (!raw->running_ns && !raw->value)
		count.state = wanted_ns ? COUNT_NOT_COUNTED : COUNT_IDLE;
	return count;
}
