#include "tui/histogram.h"

#include <math.h>
#include <string.h>

enum {
	SHORTEST_BUCKET_BITS = 22 /* 4 ms */
};

static void widen(struct time_histogram *histogram)
{
	for (size_t i = 0; i < HISTOGRAM_BUCKETS / 2; i++)
		histogram->samples[i] = histogram->samples[2 * i] + histogram->samples[2 * i + 1];
	memset(histogram->samples + HISTOGRAM_BUCKETS / 2, 0, sizeof(histogram->samples) / 2);
	histogram->doublings++;
}

void time_histogram_add(struct time_histogram *histogram, uint64_t time_ns)
{
	uint64_t bucket;

	while ((bucket = time_ns >> (SHORTEST_BUCKET_BITS + histogram->doublings)) >=
	       HISTOGRAM_BUCKETS)
		widen(histogram);
	histogram->samples[bucket]++;
}

double time_histogram_between(const struct time_histogram *histogram, double from_ns, double to_ns)
{
	double bucket_ns = ldexp(1, SHORTEST_BUCKET_BITS + (int)histogram->doublings);
	double from = from_ns / bucket_ns;
	double to = fmin(to_ns / bucket_ns, HISTOGRAM_BUCKETS);
	double samples = 0;

	for (int i = (int)fmin(from, HISTOGRAM_BUCKETS); i < to; i++)
		samples += (double)histogram->samples[i] * (fmin(to, i + 1) - fmax(from, i));
	return samples;
}
