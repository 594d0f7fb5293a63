/* The samples of the last few seconds, in a ring of fixed size. */
#pragma once

#include "profile/selection.h"

enum {
	RECENT_SECONDS = 5,
	RECENT_MOST_SAMPLES = 100000, /* at higher rates, they cover fewer seconds */
};

/* All zeroes is an empty one. */
struct recent_samples {
	ARRAY(struct log_sample) ring;
	uint64_t added;	   /* in all; the next goes to `added % RECENT_MOST_SAMPLES` */
	uint64_t start_ns; /* no sample from before this time is held */
};

void recent_samples_release(struct recent_samples *recent);
void recent_samples_clear(struct recent_samples *recent, uint64_t now_ns);

MUST_CHECK struct error *recent_samples_add(struct recent_samples *recent,
					    const struct log_sample *samples, size_t count);
MUST_CHECK struct error *recent_samples_copy(struct recent_samples *copy,
					     const struct recent_samples *recent, uint64_t now_ns);

/* When the time that counts as recent begins. */
uint64_t recent_samples_since_ns(const struct recent_samples *recent, uint64_t now_ns);
/* Adds the samples since then to profile. */
MUST_CHECK struct error *recent_samples_sum(const struct recent_samples *recent, uint64_t now_ns,
					    struct profile *profile);
/* How many of those are of the selected events, for each second. */
double recent_samples_rate(const struct recent_samples *recent, const struct selection *selection,
			   uint64_t now_ns);
