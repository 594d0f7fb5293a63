#include "compare/verdict.h"

#include <math.h>

/* A change that is proved to be smaller than this is none. */
#define NEGLIGIBLE_PERCENT 1.0
/* A change is clear once this much of its estimate is proved. */
#define CLEAR_PART (1.0 / 3)
/* Keeps the bounds that a few noisy pairs give within what can be printed. */
#define LARGEST_RATIO 1e6

enum {
	LEAST_CLEAR_PAIRS = 6,
	TRIMMED_PART = 5, /* a fifth at each end */
};

struct error *measure_series_add(struct measure_series *series, uint64_t before, uint64_t after)
{
	TRY(ARRAY_PUSH(&series->sides[DIFF_BEFORE], (double)before));
	TRY(ARRAY_PUSH(&series->sides[DIFF_AFTER], (double)after));
	return ARRAY_PUSH(&series->log_ratios, log((double)MAX(after, 1) / (double)MAX(before, 1)));
}

void measure_series_release(struct measure_series *series)
{
	free(series->sides[DIFF_BEFORE].items);
	free(series->sides[DIFF_AFTER].items);
	free(series->log_ratios.items);
	*series = (struct measure_series){ 0 };
}

static int compare_values(const void *first, const void *second)
{
	return COMPARE(*(const double *)first, *(const double *)second);
}

static struct error *trimmed_mean(const struct measure_values *values, double *out)
{
	AUTO_ARRAY struct measure_values sorted = { 0 };
	size_t trimmed = values->count / TRIMMED_PART;

	ARRAY_EACH(value, values)
		TRY(ARRAY_PUSH(&sorted, *value));
	ARRAY_SORT(&sorted, compare_values);
	*out = 0;
	for (size_t i = trimmed; i + trimmed < sorted.count; i++)
		*out += sorted.items[i] / (double)(sorted.count - 2 * trimmed);
	return NULL;
}

static double percent_of_log_ratio(double log_ratio)
{
	return 100 * expm1(fmin(log_ratio, log(LARGEST_RATIO)));
}

static struct error *estimate_change(const struct measure_series *series, double risk,
				     struct measure_change *out)
{
	const struct measure_values *ratios = &series->log_ratios;
	double estimate;

	*out = (struct measure_change){ .is_known = ratios->count >= LEAST_PAIRS };
	if (!out->is_known)
		return NULL;
	TRY(trimmed_mean(&series->sides[DIFF_BEFORE], &out->sides[DIFF_BEFORE]));
	TRY(trimmed_mean(&series->sides[DIFF_AFTER], &out->sides[DIFF_AFTER]));
	TRY(trimmed_mean(ratios, &estimate));

	struct interval interval = evidence_interval(ratios->items, ratios->count, estimate, risk);

	out->percent = percent_of_log_ratio(estimate);
	out->interval = (struct interval){ percent_of_log_ratio(interval.low),
					   percent_of_log_ratio(interval.high) };
	return NULL;
}

/*
 * The stopwatch takes every wait for a CPU to be the fault of others. That is wrong for a command
 * that, say, binds all of its threads to one CPU. So elapsed time wins if it proves another change.
 */
static struct error *choose_measure(const struct measure_series *series, struct verdict *verdict)
{
	struct interval time = verdict->changes[MEASURE_TIME].interval;
	struct measure_change elapsed;

	TRY(estimate_change(&series[MEASURE_ELAPSED], RISK_OF_ELAPSED, &elapsed));
	if (elapsed.is_known && (elapsed.interval.low > fmax(time.high, 0) ||
				 elapsed.interval.high < fmin(time.low, 0))) {
		verdict->measure = MEASURE_ELAPSED;
		verdict->changes[MEASURE_ELAPSED] = elapsed;
	}
	return NULL;
}

struct error *verdict_reach(const struct measure_series *series, double limit_percent,
			    struct verdict *out)
{
	*out = (struct verdict){ .kind = VERDICT_SAME, .measure = MEASURE_TIME };
	for (size_t measure = 0; measure < MEASURES; measure++)
		TRY(estimate_change(&series[measure], RISK_OF_TIME, &out->changes[measure]));
	TRY(choose_measure(series, out));

	const struct measure_change *change = &out->changes[out->measure];
	double low = change->interval.low, high = change->interval.high;

	if (low > -NEGLIGIBLE_PERCENT && high < fmin(NEGLIGIBLE_PERCENT, limit_percent)) {
		out->is_clear = true;
	} else if (low > 0) {
		out->kind = VERDICT_SLOWER;
		out->is_above_limit = low > limit_percent;
		out->is_clear = low >= CLEAR_PART * change->percent &&
				(out->is_above_limit || high < limit_percent);
	} else if (high < 0) {
		out->kind = VERDICT_FASTER;
		out->is_clear = high <= CLEAR_PART * change->percent;
	}
	out->is_clear &= series[MEASURE_TIME].log_ratios.count >= LEAST_CLEAR_PAIRS;
	return NULL;
}

static double absolute_change(const struct measure_change *change)
{
	return change->sides[DIFF_BEFORE] * change->percent / 100;
}

bool verdict_is_about_cpu(const struct verdict *verdict)
{
	double whole = absolute_change(&verdict->changes[verdict->measure]);

	return verdict->kind != VERDICT_SAME &&
	       absolute_change(&verdict->changes[MEASURE_CPU]) / whole >= 0.5;
}
