#include "tui/recent_samples.h"

#include "base/clock.h"
#include "base/saturating.h"

/* Samples are nearly in order of time: a wait is dated at its start, and written later. */
#define LONGEST_DISORDER_NS NS_PER_S

void recent_samples_release(struct recent_samples *recent)
{
	free(recent->ring.items);
	*recent = (struct recent_samples){ 0 };
}

void recent_samples_clear(struct recent_samples *recent, uint64_t now_ns)
{
	recent->ring.count = recent->added = 0;
	recent->start_ns = now_ns;
}

struct error *recent_samples_add(struct recent_samples *recent, const struct log_sample *samples,
				 size_t count)
{
	for (size_t i = 0; i < count; i++, recent->added++) {
		if (recent->ring.count < RECENT_MOST_SAMPLES) {
			TRY(ARRAY_PUSH(&recent->ring, samples[i]));
			continue;
		}

		struct log_sample *oldest =
			&recent->ring.items[recent->added % RECENT_MOST_SAMPLES];

		recent->start_ns = MAX(recent->start_ns, oldest->time_ns);
		*oldest = samples[i];
	}
	return NULL;
}

uint64_t recent_samples_since_ns(const struct recent_samples *recent, uint64_t now_ns)
{
	return MIN(MAX(saturating_sub(now_ns, RECENT_SECONDS * NS_PER_S), recent->start_ns),
		   now_ns);
}

/* Goes back from *age, which counts from the newest, to the next sample since since_ns. */
static const struct log_sample *next_older(const struct recent_samples *recent, uint64_t since_ns,
					   size_t *age)
{
	while (*age < recent->ring.count) {
		const struct log_sample *sample =
			&recent->ring.items[(recent->added - ++*age) % RECENT_MOST_SAMPLES];

		if (sample->time_ns >= since_ns)
			return sample;
		if (since_ns - sample->time_ns > LONGEST_DISORDER_NS)
			break;
	}
	return NULL;
}

struct error *recent_samples_copy(struct recent_samples *copy, const struct recent_samples *recent,
				  uint64_t now_ns)
{
	uint64_t since_ns = recent_samples_since_ns(recent, now_ns);
	const struct log_sample *sample;

	recent_samples_clear(copy, since_ns);
	for (size_t age = 0; (sample = next_older(recent, since_ns, &age));)
		TRY(recent_samples_add(copy, sample, 1));
	return NULL;
}

struct error *recent_samples_sum(const struct recent_samples *recent, uint64_t now_ns,
				 struct profile *profile)
{
	uint64_t since_ns = recent_samples_since_ns(recent, now_ns);
	const struct log_sample *sample;

	for (size_t age = 0; (sample = next_older(recent, since_ns, &age));)
		TRY(profile_add(profile, sample, 1));
	return NULL;
}

double recent_samples_rate(const struct recent_samples *recent, const struct selection *selection,
			   uint64_t now_ns)
{
	uint64_t since_ns = recent_samples_since_ns(recent, now_ns);
	const struct log_sample *sample;
	uint64_t count = 0;

	for (size_t age = 0; (sample = next_older(recent, since_ns, &age));)
		count += selection_has(selection, sample->event);
	return now_ns > since_ns ? (double)count * NS_PER_S / (double)(now_ns - since_ns) : 0;
}
