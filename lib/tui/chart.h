/* Samples over time, in constant memory: the buckets widen as the run goes on. */
#pragma once

#include <stdint.h>

enum {
	CHART_BUCKETS = 256
};

/* All zeroes is an empty one. */
struct chart {
	unsigned doublings; /* of a bucket's length */
	uint64_t samples[CHART_BUCKETS];
};

void chart_add(struct chart *chart, uint64_t time_ns);
/* The samples between two times, taking those of a bucket as evenly spread. */
double chart_between(const struct chart *chart, double from_ns, double to_ns);
