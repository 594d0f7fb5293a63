#include "tui/tally.h"

#include "base/clock.h"

void tally_init(struct tally *tally, const struct catalog *catalog, bool shows_deltas)
{
	struct profile empty = profile_empty(catalog, PROFILE_THREAD | PROFILE_CPU);

	*tally = (struct tally){ .whole = profile_empty(catalog, 0), .shows_deltas = shows_deltas };
	tally->accumulated = tally->held = tally->recent = empty;
	for (size_t i = 0; i < TALLY_SLICES; i++)
		tally->slices[i] = empty;
}

static void each_view(struct tally *tally, void (*apply)(struct profile *))
{
	apply(&tally->accumulated);
	apply(&tally->held);
	apply(&tally->recent);
	for (size_t i = 0; i < TALLY_SLICES; i++)
		apply(&tally->slices[i]);
}

void tally_release(struct tally *tally)
{
	profile_release(&tally->whole);
	each_view(tally, profile_release);
}

struct error *tally_count(struct tally *tally, const struct log_sample *samples, size_t count)
{
	const struct log_event *events = tally->whole.catalog->events.items;

	for (size_t i = 0; i < count; i++)
		if (events[samples[i].event].leader == samples[i].event)
			chart_add(&tally->chart, samples[i].time_ns);
	return profile_add(&tally->whole, samples, count);
}

static struct profile *newest_slice(struct tally *tally, uint64_t now_ns)
{
	uint64_t second = tally->shows_deltas ? 0 : now_ns / NS_PER_S;

	if (second > tally->second + TALLY_SLICES)
		tally->second = second - TALLY_SLICES;
	while (tally->second < second)
		profile_clear(&tally->slices[++tally->second % TALLY_SLICES]);
	return &tally->slices[tally->second % TALLY_SLICES];
}

struct error *tally_show(struct tally *tally, const struct log_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(profile_add(newest_slice(tally, samples[i].time_ns), &samples[i], 1));
	return profile_add(tally->is_frozen ? &tally->held : &tally->accumulated, samples, count);
}

void tally_reset(struct tally *tally, uint64_t now_ns)
{
	each_view(tally, profile_clear);
	tally->second = 0;
	tally->reset_ns = now_ns;
}

struct error *tally_freeze(struct tally *tally, bool is_frozen)
{
	tally->is_frozen = is_frozen;
	if (is_frozen)
		return NULL;
	TRY(profile_merge(&tally->accumulated, &tally->held));
	profile_clear(&tally->held);
	return NULL;
}

struct error *tally_refresh(struct tally *tally, uint64_t now_ns)
{
	struct profile *newest = newest_slice(tally, now_ns);

	if (tally->is_frozen)
		return NULL;
	profile_clear(&tally->recent);
	for (size_t i = 0; i < TALLY_SLICES; i++)
		TRY(profile_merge(&tally->recent, &tally->slices[i]));
	if (tally->shows_deltas)
		profile_clear(newest);
	return NULL;
}

double tally_rate(const struct tally *tally, const struct selection *selection, uint64_t now_ns)
{
	uint64_t oldest = tally->second - MIN(tally->second, (uint64_t)TALLY_RECENT_SECONDS);
	uint64_t since_ns = MAX(oldest * NS_PER_S, tally->reset_ns);
	uint64_t samples = 0;

	for (size_t i = 0; i < TALLY_SLICES; i++)
		samples += selection_total(selection, &tally->slices[i]).samples;
	return now_ns > since_ns ? (double)samples * NS_PER_S / (double)(now_ns - since_ns) : 0;
}
