#include "tui/reservoir.h"

enum {
	MOST_HALVINGS = 31 /* the bits that nrand48 gives */
};

void reservoir_release(struct reservoir *reservoir)
{
	free(reservoir->samples.items);
	*reservoir = (struct reservoir){ 0 };
}

/* With a chance of one in 2^halvings. A group's members share the fate of their leader. */
static bool draw(struct reservoir *reservoir, const struct catalog *catalog,
		 const struct log_sample *sample, unsigned halvings)
{
	if (catalog->events.items[sample->event].leader == sample->event)
		reservoir->keeps_group =
			nrand48(reservoir->random_state) >> (MOST_HALVINGS - halvings) == 0;
	return reservoir->keeps_group;
}

static void halve(struct reservoir *reservoir, const struct catalog *catalog)
{
	size_t kept = 0;

	ARRAY_EACH(sample, &reservoir->samples)
		if (draw(reservoir, catalog, sample, 1))
			reservoir->samples.items[kept++] = *sample;
	reservoir->samples.count = kept;
	reservoir->halvings = MIN(reservoir->halvings + 1, MOST_HALVINGS);
}

struct error *reservoir_add(struct reservoir *reservoir, const struct catalog *catalog,
			    const struct log_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!draw(reservoir, catalog, &samples[i], reservoir->halvings))
			continue;
		TRY(ARRAY_PUSH(&reservoir->samples, samples[i]));
		if (reservoir->samples.count >= RESERVOIR_MOST_SAMPLES)
			halve(reservoir, catalog);
	}
	return NULL;
}

struct error *reservoir_sum(const struct reservoir *reservoir, struct time_range range,
			    struct profile *profile)
{
	uint64_t scale = reservoir_scale(reservoir);

	ARRAY_EACH(sample, &reservoir->samples) {
		uint64_t amount = sample->period;

		if (catalog_event_is_wait(profile->catalog, sample->event)) {
			uint64_t from_ns = MAX(sample->time_ns, range.from_ns);
			uint64_t until_ns = MIN(sample->time_ns + sample->period, range.until_ns);

			if (until_ns <= from_ns)
				continue;
			amount = until_ns - from_ns;
		} else if (sample->time_ns < range.from_ns || sample->time_ns >= range.until_ns) {
			continue;
		}

		struct profile_entry entry = {
			.event = sample->event,
			.thread = profile->keys & PROFILE_THREAD ? sample->thread : 0,
			.cpu = profile->keys & PROFILE_CPU ? sample->cpu : 0,
			.stack = sample->stack,
			.weight = { scale, amount * scale },
		};

		TRY(profile_add_entry(profile, &entry));
	}
	return NULL;
}
