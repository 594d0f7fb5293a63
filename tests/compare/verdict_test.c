/* Seeded simulations of many comparisons, whose truth is known. */
#include "compare/verdict.h"

#include <math.h>

#include "../support/unit.h"

#define RUN_NS 1e8

typedef double noise(uint64_t *seed);

static double uniform(uint64_t *seed)
{
	return ((double)(random_next(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
	double radius = sqrt(-2 * log(uniform(seed)));

	return radius * cos(2 * M_PI * uniform(seed));
}

/* One run in ten is held up, by twenty standard deviations on average. */
static double with_stalls(uint64_t *seed)
{
	double stall = uniform(seed) < 0.1 ? -20 * log(uniform(seed)) : 0;

	return stall + normal(seed);
}

/* As when a core is sometimes shared. */
static double two_speeds(uint64_t *seed)
{
	double speed = uniform(seed) < 0.3 ? 8 : 0;

	return speed + normal(seed) / 4;
}

static double difference_of(noise *draw, uint64_t *seed)
{
	double before = draw(seed);

	return draw(seed) - before;
}

static bool ever_proves(noise *draw, double shift, size_t pairs, double risk, uint64_t *seed)
{
	struct evidence evidence = { 0 };

	while (evidence.count < pairs) {
		evidence_add(&evidence, shift + difference_of(draw, seed), 0);
		if (evidence_proves_change(&evidence, risk))
			return true;
	}
	return false;
}

/* A plain t-test that is looked at so often gives a false alarm in over a third of the trials. */
static void looking_after_every_pair_keeps_the_risk(void **state)
{
	noise *const noises[] = { normal, with_stalls, two_speeds };
	uint64_t seed = 1;

	for (size_t kind = 0; kind < COUNT_OF(noises); kind++) {
		unsigned alarms = 0;

		for (unsigned trial = 0; trial < 1000; trial++)
			alarms += ever_proves(noises[kind], 0, 200, 0.05, &seed);
		assert_in_range(alarms, 1, 50);
	}
}

static void stalls_do_not_hide_a_change(void **state)
{
	uint64_t seed = 2;
	unsigned found = 0;

	for (unsigned trial = 0; trial < 200; trial++)
		found += ever_proves(with_stalls, 1, 200, RISK_OF_TIME, &seed);
	assert_in_range(found, 190, 200);
}

static void many_functions_share_one_risk(void **state)
{
	unsigned alarms = 0, uncorrected = 0;
	uint64_t seed = 3;
	double shares = 0;

	for (unsigned trial = 0; trial < 200; trial++) {
		bool has_alarm = false, has_uncorrected = false;

		for (size_t rank = 0; rank < 100; rank++) {
			uint64_t same_seed = seed;

			has_uncorrected |= ever_proves(normal, 0, 20, 0.05, &same_seed);
			has_alarm |=
				ever_proves(normal, 0, 20, 0.05 * evidence_risk_share(rank), &seed);
		}
		alarms += has_alarm;
		uncorrected += has_uncorrected;
	}
	assert_in_range(alarms, 0, 10);
	assert_in_range(uncorrected, 50, 200);
	for (size_t rank = 0; rank < 1000000; rank++)
		shares += evidence_risk_share(rank);
	assert_true(shares > 0.99 && shares < 1);
}

static void single_samples_that_happen_to_agree_prove_nothing(void **state)
{
	struct evidence coarse = { 0 }, exact = { 0 };

	for (unsigned pair = 0; pair < 5; pair++) {
		evidence_add(&coarse, 1, 1);
		evidence_add(&exact, 1, 0);
	}
	assert_false(evidence_proves_change(&coarse, 0.05));
	assert_true(evidence_proves_change(&exact, 0.05));
}

struct simulated_series {
	struct measure_series series[MEASURES];
};

static void simulated_series_release(struct simulated_series *simulated)
{
	for (size_t measure = 0; measure < MEASURES; measure++)
		measure_series_release(&simulated->series[measure]);
}

static void add_pair(struct measure_series *series, double percent, double noise_percent,
		     uint64_t *seed)
{
	double before = RUN_NS * exp(normal(seed) * noise_percent / 100);
	double after = RUN_NS * exp(normal(seed) * noise_percent / 100) * (1 + percent / 100);

	assert_ok(measure_series_add(series, (uint64_t)before, (uint64_t)after));
}

static struct verdict compare_until_clear(double percent, double noise_percent,
					  double limit_percent, size_t most_pairs, uint64_t *seed)
{
	SCOPED(simulated_series) simulated = { 0 };
	struct verdict verdict = { 0 };

	for (size_t pairs = 1; pairs <= most_pairs && !verdict.is_clear; pairs++) {
		add_pair(&simulated.series[MEASURE_TIME], percent, noise_percent, seed);
		if (pairs >= LEAST_PAIRS)
			assert_ok(verdict_reach(simulated.series, limit_percent, &verdict));
	}
	return verdict;
}

static void interval_holds_the_truth_when_it_stops(void **state)
{
	const double truths[] = { 0, 3, -3 };
	const enum verdict_kind kinds[] = { VERDICT_SAME, VERDICT_SLOWER, VERDICT_FASTER };
	uint64_t seed = 4;

	for (size_t i = 0; i < COUNT_OF(truths); i++) {
		unsigned right = 0, covered = 0;

		for (unsigned trial = 0; trial < 100; trial++) {
			struct verdict verdict =
				compare_until_clear(truths[i], 0.8, INFINITY, 100, &seed);
			struct interval interval = verdict.changes[MEASURE_TIME].interval;

			right += verdict.is_clear && verdict.kind == kinds[i];
			covered += interval.low <= truths[i] && truths[i] <= interval.high;
		}
		assert_in_range(right, 95, 100);
		assert_in_range(covered, 95, 100);
	}
}

static void limit_is_exceeded_only_by_proof(void **state)
{
	unsigned failed = 0;
	uint64_t seed = 5;

	for (unsigned trial = 0; trial < 60; trial++)
		failed += compare_until_clear(5, 1, 5, 20, &seed).is_above_limit;
	assert_in_range(failed, 0, 3);
	assert_true(compare_until_clear(8, 1, 5, 100, &seed).is_above_limit);
	assert_true(compare_until_clear(0.5, 0.05, 0.2, 100, &seed).is_above_limit);

	struct verdict below = compare_until_clear(3, 1, 10, 100, &seed);

	assert_true(below.kind == VERDICT_SLOWER && below.is_clear && !below.is_above_limit);
}

static void a_tiny_change_is_none(void **state)
{
	uint64_t seed = 6;

	assert_int_equal(compare_until_clear(0.3, 0.01, INFINITY, 100, &seed).kind, VERDICT_SAME);
}

static void three_pairs_can_prove_a_large_change_but_no_small_one(void **state)
{
	uint64_t seed = 7;
	struct verdict small = compare_until_clear(3, 5, INFINITY, LEAST_PAIRS, &seed);

	assert_true(small.kind == VERDICT_SAME && !small.is_clear);
	assert_true(isfinite(small.changes[MEASURE_TIME].interval.high));
	assert_int_equal(compare_until_clear(100, 1, INFINITY, LEAST_PAIRS, &seed).kind,
			 VERDICT_SLOWER);
}

static void elapsed_time_overrules_only_by_proof(void **state)
{
	const double elapsed_percents[] = { 0, 100 };
	uint64_t seed = 8;

	for (size_t i = 0; i < COUNT_OF(elapsed_percents); i++) {
		SCOPED(simulated_series) simulated = { 0 };
		struct verdict verdict;

		for (unsigned pair = 0; pair < 30; pair++) {
			add_pair(&simulated.series[MEASURE_TIME], 0, 0.1, &seed);
			add_pair(&simulated.series[MEASURE_ELAPSED], elapsed_percents[i], 20,
				 &seed);
		}
		assert_ok(verdict_reach(simulated.series, INFINITY, &verdict));
		assert_int_equal(verdict.measure, i ? MEASURE_ELAPSED : MEASURE_TIME);
		assert_int_equal(verdict.kind, i ? VERDICT_SLOWER : VERDICT_SAME);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(looking_after_every_pair_keeps_the_risk),
		cmocka_unit_test(stalls_do_not_hide_a_change),
		cmocka_unit_test(many_functions_share_one_risk),
		cmocka_unit_test(single_samples_that_happen_to_agree_prove_nothing),
		cmocka_unit_test(interval_holds_the_truth_when_it_stops),
		cmocka_unit_test(limit_is_exceeded_only_by_proof),
		cmocka_unit_test(a_tiny_change_is_none),
		cmocka_unit_test(three_pairs_can_prove_a_large_change_but_no_small_one),
		cmocka_unit_test(elapsed_time_overrules_only_by_proof),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
