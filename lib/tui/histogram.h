/* Samples over time, in constant memory: the buckets widen as the run goes on. */
#pragma once

#include <stdint.h>

enum {
	HISTOGRAM_BUCKETS = 256
};

/* All zeroes is an empty one. */
struct time_histogram {
	unsigned doublings; /* of a bucket's length */
	uint64_t samples[HISTOGRAM_BUCKETS];
};

void time_histogram_add(struct time_histogram *histogram, uint64_t time_ns);
/* The samples between two times, taking those of a bucket as evenly spread. */
double time_histogram_between(const struct time_histogram *histogram, double from_ns, double to_ns);
