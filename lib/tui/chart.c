#include "tui/chart.h"

#include <math.h>
#include <string.h>

enum {
	SHORTEST_BUCKET_BITS = 22 /* 4 ms */
};

static void widen(struct chart *chart)
{
	for (size_t i = 0; i < CHART_BUCKETS / 2; i++)
		chart->samples[i] = chart->samples[2 * i] + chart->samples[2 * i + 1];
	memset(chart->samples + CHART_BUCKETS / 2, 0, sizeof(chart->samples) / 2);
	chart->doublings++;
}

void chart_add(struct chart *chart, uint64_t time_ns)
{
	uint64_t bucket;

	while ((bucket = time_ns >> (SHORTEST_BUCKET_BITS + chart->doublings)) >= CHART_BUCKETS)
		widen(chart);
	chart->samples[bucket]++;
}

double chart_between(const struct chart *chart, double from_ns, double to_ns)
{
	double bucket_ns = ldexp(1, SHORTEST_BUCKET_BITS + (int)chart->doublings);
	double from = from_ns / bucket_ns;
	double to = fmin(to_ns / bucket_ns, CHART_BUCKETS);
	double samples = 0;

	for (int i = (int)fmin(from, CHART_BUCKETS); i < to; i++)
		samples += (double)chart->samples[i] * (fmin(to, i + 1) - fmax(from, i));
	return samples;
}
