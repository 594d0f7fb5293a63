#include "profile/slices.h"

#include "base/clock.h"
#include "base/text.h"

/* Times are held within this, about 70 years, so that sums of two cannot overflow. */
#define FARTHEST_NS (INT64_C(1) << 61)
/* The number of the slice that starts at time 0. */
#define SLICE_ZERO (UINT64_C(1) << 63)

enum {
	MOST_GROWN_SLICES = 100
};

void slices_release(struct slices *slices)
{
	TABLE_RELEASE(&slices->entries);
	TABLE_RELEASE(&slices->gaps);
}

uint64_t slices_number_at(const struct slices *slices, int64_t time_ns)
{
	int64_t length_ns = (int64_t)slices->length_ns;

	return SLICE_ZERO + (uint64_t)(time_ns / length_ns - (time_ns % length_ns < 0));
}

int64_t slices_start_ns(const struct slices *slices, uint64_t slice)
{
	return (int64_t)(slice - SLICE_ZERO) * (int64_t)slices->length_ns;
}

static struct error *add_weight(struct slices *slices, struct slice_key key, struct weight weight)
{
	struct slice_entry *entry;

	TRY(TABLE_INTERN(&slices->entries, key, &entry, NULL));
	weight_add(&entry->weight, weight);
	return NULL;
}

/* Each length is a multiple of the one before it, so slices merge whole. */
static uint64_t next_length(uint64_t length_ns)
{
	static const uint64_t lengths_ms[] = { 10,	20,	 100,	   200,	    1000,   2000,
					       10000,	30000,	 60000,	   120000,  600000, 1800000,
					       3600000, 7200000, 21600000, 86400000 };

	for (size_t i = 0; i < COUNT_OF(lengths_ms); i++)
		if (lengths_ms[i] * NS_PER_MS > length_ns)
			return lengths_ms[i] * NS_PER_MS;
	return 2 * length_ns;
}

static uint64_t count_slices(const struct slices *slices)
{
	return slices_number_at(slices, slices->last_ns) -
	       slices_number_at(slices, slices->first_ns) + 1;
}

static struct error *lengthen(struct slices *slices)
{
	SCOPED(slices)
	old = { .length_ns = slices->length_ns, .entries = { { slices->entries.untyped } } };

	slices->entries.untyped = (struct table){ 0 };
	while (count_slices(slices) > MOST_GROWN_SLICES)
		slices->length_ns = next_length(slices->length_ns);
	ARRAY_EACH(entry, &old.entries) {
		struct slice_key key = entry->key;

		key.slice = slices_number_at(slices, slices_start_ns(&old, key.slice));
		TRY(add_weight(slices, key, entry->weight));
	}
	return NULL;
}

static struct error *make_room(struct slices *slices, int64_t first_ns, int64_t last_ns)
{
	if (!slices->length_ns) {
		slices->length_ns = next_length(0);
		slices->is_growing = true;
	}
	slices->first_ns = slices->has_samples ? MIN(slices->first_ns, first_ns) : first_ns;
	slices->last_ns = slices->has_samples ? MAX(slices->last_ns, last_ns) : last_ns;
	slices->has_samples = true;
	if (slices->is_growing)
		return count_slices(slices) > MOST_GROWN_SLICES ? lengthen(slices) : NULL;
	if (count_slices(slices) <= SLICES_MOST)
		return NULL;
	return error_hint(error_create("there would be more than %s slices of %s",
				       text_count(SLICES_MOST).text,
				       text_duration(slices->length_ns).text),
			  "give a longer --slice, or narrow the time with --from and --until");
}

static struct error *add_wait(struct slices *slices, struct slice_key key, int64_t from_ns,
			      int64_t to_ns)
{
	TRY(make_room(slices, from_ns, MAX(from_ns, to_ns - 1)));
	for (key.slice = slices_number_at(slices, from_ns); from_ns < to_ns; key.slice++) {
		int64_t end_ns = MIN(to_ns, slices_start_ns(slices, key.slice + 1));

		TRY(add_weight(slices, key, (struct weight){ 1, end_ns - from_ns }));
		from_ns = end_ns;
	}
	return NULL;
}

static struct error *note_gap(struct slices *slices, const struct log_sample *sample,
			      int64_t time_ns)
{
	struct sample_gap *gap;

	TRY(TABLE_INTERN(&slices->gaps, ((struct sample_gap_key){ sample->thread, sample->event }),
			 &gap, NULL));
	if (!gap->samples++)
		gap->first_ns = gap->last_ns = time_ns;
	if (time_ns - gap->last_ns > gap->length_ns) {
		gap->start_ns = gap->last_ns;
		gap->length_ns = time_ns - gap->last_ns;
	}
	/* Logs that come out of order fill in what looked like a gap. */
	if (time_ns > gap->start_ns && time_ns < gap->start_ns + gap->length_ns)
		gap->length_ns = 0;
	gap->last_ns = MAX(gap->last_ns, time_ns);
	return NULL;
}

/* heap-live gets the changes, with an end as a negative weight, modulo 2^64. */
static struct error *add_heap_change(struct slices *slices, const struct catalog *catalog,
				     const struct log_sample *sample, int64_t time_ns, int sign)
{
	TRY(make_room(slices, time_ns, time_ns));
	return add_weight(slices,
			  (struct slice_key){ slices_number_at(slices, time_ns),
					      catalog->heap_events[HEAP_LIVE], sample->stack },
			  (struct weight){ sign, sample->period * sign });
}

static int64_t bounded(uint64_t time_ns)
{
	return (int64_t)MIN(time_ns, (uint64_t)FARTHEST_NS / 2);
}

struct error *slices_see(void *context, const struct catalog *catalog,
			 const struct catalog_input *input)
{
	uint64_t base_ns = catalog_recording(catalog, 0)->header.start_unix_ns;
	uint64_t start_ns = catalog_recording(catalog, input->recording)->header.start_unix_ns;
	int64_t shift_ns = !base_ns || !start_ns ? 0
			   : start_ns >= base_ns ? bounded(start_ns - base_ns)
						 : -bounded(base_ns - start_ns);
	struct slices *slices = context;

	ARRAY_EACH(sample, &input->samples) {
		struct slice_key key = { .event = sample->event, .stack = sample->stack };
		int64_t time_ns = shift_ns + bounded(sample->time_ns);

		if (catalog_event_is_heap(catalog, sample->event, HEAP_LIVE))
			continue;
		if (catalog_event_is_heap(catalog, sample->event, HEAP_ALLOCATED))
			TRY(add_heap_change(slices, catalog, sample, time_ns, 1));
		if (catalog_event_is_wait(catalog, sample->event)) {
			TRY(add_wait(slices, key, time_ns, time_ns + bounded(sample->period)));
			continue;
		}
		TRY(make_room(slices, time_ns, time_ns));
		key.slice = slices_number_at(slices, time_ns);
		TRY(add_weight(slices, key, (struct weight){ 1, sample->period }));
		TRY(note_gap(slices, sample, time_ns));
	}
	ARRAY_EACH(end, &input->heap_ends)
		TRY(add_heap_change(slices, catalog, end, shift_ns + bounded(end->time_ns), -1));
	return NULL;
}

struct error *slices_finish(struct slices *slices)
{
	return array_sort_by_key(slices->entries.items, slices->entries.count,
				 sizeof(*slices->entries.items));
}

struct error *slices_fill(const struct slices *slices, uint64_t slice, size_t *next_entry,
			  const struct analysis *analysis, struct profile *profile)
{
	SCOPED(profile) sums = profile_empty(profile->catalog, profile->keys);

	ARRAY_EACH(entry, &profile->entries)
		if (catalog_event_is_heap(profile->catalog, entry->event, HEAP_LIVE))
			TRY(profile_add_entry(&sums, entry));
	for (; *next_entry < slices->entries.count; ++*next_entry) {
		const struct slice_entry *summed = &slices->entries.items[*next_entry];
		struct profile_entry entry = { .event = summed->key.event,
					       .stack = summed->key.stack,
					       .weight = summed->weight };
		bool passes;

		if (summed->key.slice > slice)
			break;
		TRY(stack_filter_apply(analysis->stacks, &entry.stack, &passes));
		if (passes && summed->key.slice == slice)
			TRY(profile_add_entry(&sums, &entry));
	}
	profile_clear(profile);
	ARRAY_EACH(entry, &sums.entries)
		if (entry->weight.samples)
			TRY(profile_add_entry(profile, entry));
	return NULL;
}
