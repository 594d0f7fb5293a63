#include "export/page_samples.h"

#include "base/clock.h"

enum {
	MOST_ROWS = 1 << 21
};

/* Into how many slices the time so far may be cut, in order of preference. */
static const uint64_t slice_counts[] = { 1 << 14, 1 << 10, 1 << 6 };

struct page_samples page_samples_empty(void)
{
	return (struct page_samples){ .slice_us = 1, .most_rows = MOST_ROWS };
}

void page_samples_release(struct page_samples *samples)
{
	TABLE_RELEASE(&samples->series);
	TABLE_RELEASE(&samples->rows);
}

static struct error *add_row(struct page_rows *rows, struct page_row row, uint64_t slice_us)
{
	struct page_row *sum;

	row.key.time_us &= ~(slice_us - 1);
	TRY(TABLE_INTERN(rows, row.key, &sum, NULL));
	weight_add(&sum->weight, row.weight);
	return NULL;
}

/* Changes nothing unless these slices at least halve the rows. */
static struct error *try_slices(struct page_samples *samples, uint64_t slice_us)
{
	AUTO_TABLE struct page_rows summed = { 0 };
	struct page_rows finer = samples->rows;

	ARRAY_EACH(row, &finer) {
		TRY(add_row(&summed, *row, slice_us));
		if (summed.count >= finer.count / 2)
			return NULL;
	}
	samples->rows = summed;
	samples->slice_us = slice_us;
	summed = finer;
	return NULL;
}

static struct error *make_room(struct page_samples *samples)
{
	uint64_t slice_us = samples->slice_us;

	for (size_t i = 0; i < COUNT_OF(slice_counts) && samples->rows.count == samples->most_rows;
	     i++) {
		while (slice_us < samples->latest_us / slice_counts[i])
			slice_us *= 2;
		if (slice_us > samples->slice_us)
			TRY(try_slices(samples, slice_us));
	}
	if (samples->rows.count == samples->most_rows)
		samples->most_rows *= 2;
	return NULL;
}

struct error *page_samples_add(struct page_samples *samples, const struct log_sample *sample)
{
	struct page_series_key key = { sample->thread, sample->event };
	struct page_row row = { { sample->time_ns / NS_PER_US, sample->stack },
				{ 1, sample->period } };
	struct page_series *series;

	TRY(TABLE_INTERN(&samples->series, key, &series, NULL));
	row.key.series = series - samples->series.items;
	samples->latest_us = MAX(samples->latest_us, row.key.time_us);
	if (samples->rows.count == samples->most_rows)
		TRY(make_room(samples));
	return add_row(&samples->rows, row, samples->slice_us);
}

struct error *page_samples_sort(struct page_samples *samples, uint32_t **order)
{
	AUTO_FREE uint32_t *next = NULL;

	TRY(array_sort_by_key(samples->rows.items, samples->rows.count, sizeof(struct page_row)));
	TRY_ALLOC(next = calloc(samples->series.count + 1, sizeof(*next)));
	TRY_ALLOC(*order = calloc(samples->rows.count + 1, sizeof(**order)));
	ARRAY_EACH(row, &samples->rows)
		samples->series.items[row->key.series].row_count++;
	for (size_t id = 0; id < samples->series.count; id++)
		next[id + 1] = next[id] + samples->series.items[id].row_count;
	for (uint32_t id = 0; id < samples->rows.count; id++)
		(*order)[next[samples->rows.items[id].key.series]++] = id;
	return NULL;
}
