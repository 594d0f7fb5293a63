#include "tui/tally.h"

#include "base/clock.h"

void tally_init(struct tally *tally, struct catalog *catalog, bool shows_deltas)
{
	struct sums empty = sums_empty(catalog);

	*tally = (struct tally){ .whole = profile_empty(catalog, 0), .shows_deltas = shows_deltas };
	tally->accumulated = tally->held = tally->recent = empty;
	for (size_t i = 0; i < TALLY_SLICES; i++)
		tally->slices[i] = empty;
}

static void each_view(struct tally *tally, void (*apply)(struct sums *))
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
	each_view(tally, sums_release);
}

struct error *tally_count(struct tally *tally, const struct log_sample *samples, size_t count)
{
	const struct log_event *events = tally->whole.catalog->events.items;

	for (size_t i = 0; i < count; i++)
		if (events[samples[i].event].leader == samples[i].event)
			chart_add(&tally->chart, samples[i].time_ns);
	return profile_add(&tally->whole, samples, count);
}

void tally_age(struct tally *tally, uint64_t now_ns)
{
	uint64_t second = tally->shows_deltas ? 0 : now_ns / NS_PER_S;

	if (second > tally->second + TALLY_SLICES)
		tally->second = second - TALLY_SLICES;
	while (tally->second < second)
		sums_clear(&tally->slices[++tally->second % TALLY_SLICES]);
}

struct error *tally_show(struct tally *tally, const struct log_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		tally_age(tally, samples[i].time_ns);
		TRY(sums_add(&tally->slices[tally->second % TALLY_SLICES], &samples[i], 1));
	}
	return sums_add(tally->is_frozen ? &tally->held : &tally->accumulated, samples, count);
}

void tally_reset(struct tally *tally, uint64_t now_ns)
{
	each_view(tally, sums_clear);
	tally->second = 0;
	tally->reset_ns = now_ns;
}

struct error *tally_freeze(struct tally *tally, bool is_frozen)
{
	tally->is_frozen = is_frozen;
	if (is_frozen)
		return NULL;
	TRY(sums_merge(&tally->accumulated, &tally->held));
	sums_clear(&tally->held);
	return NULL;
}

struct error *tally_refresh(struct tally *tally)
{
	if (tally->is_frozen)
		return NULL;
	sums_clear(&tally->recent);
	for (size_t i = 0; i < TALLY_SLICES; i++)
		TRY(sums_merge(&tally->recent, &tally->slices[i]));
	if (tally->shows_deltas)
		sums_clear(&tally->slices[0]);
	return NULL;
}

double tally_rate(const struct tally *tally, const struct selection *selection, uint64_t now_ns)
{
	uint64_t oldest = tally->second - MIN(tally->second, (uint64_t)TALLY_RECENT_SECONDS);
	uint64_t since_ns = MAX(oldest * NS_PER_S, tally->reset_ns);
	uint64_t samples = 0;

	for (size_t i = 0; i < TALLY_SLICES; i++)
		samples += selection_total(selection, &tally->slices[i].by_stack).samples;
	return now_ns > since_ns ? (double)samples * NS_PER_S / (double)(now_ns - since_ns) : 0;
}
