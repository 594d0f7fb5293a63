#include "profile/single_waits.h"

enum {
	/* A log's times are rounded to the microsecond. A thread cannot wake and block again in
	 * two. */
	SEAM_NS = 2000
};

void single_waits_release(struct single_waits *waits)
{
	ARRAY_EACH(series, waits)
		free(series->longest.items);
	TABLE_RELEASE(waits);
}

static struct error *count_newest(struct wait_series *series)
{
	struct single_wait wait = series->newest;

	if (!wait.length_ns)
		return NULL;
	series->newest.length_ns = 0;
	series->count++;
	series->sum_ns += wait.length_ns;
	if (series->longest.count < SINGLE_WAITS_KEPT)
		return ARRAY_PUSH(&series->longest, wait);

	struct single_wait *shortest = series->longest.items;

	ARRAY_EACH(kept, &series->longest)
		if (kept->length_ns < shortest->length_ns)
			shortest = kept;
	if (wait.length_ns > shortest->length_ns)
		*shortest = wait;
	return NULL;
}

static bool continues(const struct single_wait *wait, uint64_t time_ns)
{
	uint64_t end_ns = wait->start_ns + wait->length_ns;

	return wait->length_ns && MAX(end_ns, time_ns) - MIN(end_ns, time_ns) < SEAM_NS;
}

struct error *single_waits_see(void *context, const struct catalog *catalog,
			       const struct catalog_input *input)
{
	struct single_waits *waits = context;

	ARRAY_EACH(sample, &input->samples) {
		struct profile_key key = { .event = sample->event,
					   .thread = sample->thread,
					   .stack = sample->stack };
		struct wait_series *series;

		if (!catalog_event_is_wait(catalog, sample->event))
			continue;
		TRY(TABLE_INTERN(waits, key, &series, NULL));
		if (continues(&series->newest, sample->time_ns)) {
			series->newest.length_ns += sample->period;
			continue;
		}
		TRY(count_newest(series));
		series->newest =
			(struct single_wait){ sample->time_ns, sample->period, sample->event,
					      sample->thread, sample->stack };
	}
	return NULL;
}

struct error *single_waits_finish(struct single_waits *waits)
{
	ARRAY_EACH(series, waits)
		TRY(count_newest(series));
	return NULL;
}
