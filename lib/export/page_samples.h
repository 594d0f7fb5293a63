/*
 * The samples of the page, each with its time. Past two million rows, those of equal stack are
 * summed over slices of time, so that the page of a long recording still opens. Sums stay exact.
 */
#pragma once

#include "profile/profile.h"

/* One event in one thread. */
struct page_series {
	struct page_series_key {
		WITHOUT_PADDING(uint32_t thread; uint32_t event;)
	} key;
	uint32_t row_count; /* set by page_samples_sort */
};

struct page_row {
	struct page_row_key {
		WITHOUT_PADDING(uint64_t time_us; uint32_t stack; uint32_t series;)
	} key;
	struct weight weight;
};

struct page_rows {
	TABLE_MEMBERS(struct page_row);
};

struct page_samples {
	TABLE(struct page_series) series;
	struct page_rows rows;
	uint64_t slice_us; /* a power of two, which every time is a multiple of */
	uint64_t latest_us;
	size_t most_rows; /* before longer slices are tried */
};

struct page_samples page_samples_empty(void);
void page_samples_release(struct page_samples *samples);

MUST_CHECK struct error *page_samples_add(struct page_samples *samples,
					  const struct log_sample *sample);

/* Gives the rows' indices by series, and then by time. No sample can be added afterwards. */
MUST_CHECK struct error *page_samples_sort(struct page_samples *samples, uint32_t **order);
