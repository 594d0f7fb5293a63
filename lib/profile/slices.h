/* Samples summed by slice of time and by stack. */
#pragma once

#include "profile/load.h"

enum {
	SLICES_MOST = 100000 /* of a given length */
};

struct slice_entry {
	struct slice_key {
		WITHOUT_PADDING(uint64_t slice; uint32_t event; uint32_t stack;)
	} key;
	struct weight weight;
};

/* The longest time that one thread went without a sample of one event. */
struct sample_gap {
	struct sample_gap_key {
		WITHOUT_PADDING(uint32_t thread; uint32_t event;)
	} key;
	uint64_t samples;
	int64_t first_ns, last_ns;
	int64_t start_ns;
	int64_t length_ns;
};

/*
 * Times count from the start of the first recording that was read, so those of another may be
 * negative. Start with all zeroes, or with a length.
 */
struct slices {
	uint64_t length_ns; /* 0: it grows so that there are at most a hundred slices */
	bool is_growing;
	bool has_samples;
	int64_t first_ns, last_ns; /* of the samples */
	TABLE(struct slice_entry) entries;
	TABLE(struct sample_gap) gaps;
};

void slices_release(struct slices *slices);

/* An analysis_observer. A wait is shared among the slices that it crosses. */
MUST_CHECK struct error *slices_see(void *slices, const struct catalog *catalog,
				    const struct catalog_input *input);

/* Sorts the entries by slice. No sample may be added after that. */
MUST_CHECK struct error *slices_finish(struct slices *slices);

/* Slices have consecutive numbers. */
uint64_t slices_number_at(const struct slices *slices, int64_t time_ns);
int64_t slices_start_ns(const struct slices *slices, uint64_t slice);

/*
 * heap-live has what is live at the end of the slice, so give the same profile each time.
 * Replaces a profile's samples with those of one slice that pass the analysis's stack filter.
 * Slices are taken in ascending order; *next_entry starts at 0 and keeps the place.
 */
MUST_CHECK struct error *slices_fill(const struct slices *slices, uint64_t slice,
				     size_t *next_entry, const struct analysis *analysis,
				     struct profile *profile);
