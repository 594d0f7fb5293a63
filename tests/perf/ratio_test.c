#include "../support/unit.h"

#include "perf/ratio.h"

static const struct ratio *find(const char *key)
{
	const struct ratio *ratio = ratios;

	while (ratio->key && strcmp(ratio->key, key) != 0)
		ratio++;
	require(ratio->key);
	return ratio;
}

static void each_ratio_is_of_two_generic_events(void **state)
{
	for (const struct ratio *ratio = ratios; ratio->key; ratio++) {
		assert_true(ratio_applies(ratio, ratio->numerator, ratio->denominator));
		assert_false(ratio_applies(ratio, ratio->denominator, ratio->numerator));
		assert_in_range(strlen(ratio->heading), 1, 8);
	}
}

static void aliases_match_but_different_levels_do_not(void **state)
{
	const struct ratio *ipc = find("instructions_per_cycle");

	assert_true(ratio_applies(ipc, "Instructions:u", "cpu-cycles:upp"));
	assert_true(ratio_applies(ipc, "instructions:uk", "cycles"));
	assert_false(ratio_applies(ipc, "instructions:u", "cycles"));
	assert_false(ratio_applies(ipc, "instructions", "ref-cycles"));
}

static void nothing_is_divided_by_zero(void **state)
{
	const struct ratio *misses = find("branch_miss_percent");
	double value;

	assert_false(ratio_compute(misses, 1, 0, &value));
	assert_true(ratio_compute(misses, 1, 8, &value));
	assert_string_equal(ratio_text(misses, value).text, "12.50%");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_ratio_is_of_two_generic_events),
		cmocka_unit_test(aliases_match_but_different_levels_do_not),
		cmocka_unit_test(nothing_is_divided_by_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
