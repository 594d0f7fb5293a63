#include "support/unit.h"

#include "base/clock.h"
#include "base/parse.h"

static void durations_take_units_in_any_case(void **state)
{
	static const struct {
		const char *text;
		uint64_t time_ms;
	} cases[] = { { "2", 2000 }, { "0.1", 100 }, { " 100 MS\r\n", 100 }, { "2m", 120000 } };
	uint64_t time_ns;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_ok(parse_duration(cases[i].text, &time_ns));
		assert_int_equal(time_ns, cases[i].time_ms * NS_PER_MS);
	}
	assert_fails(parse_duration("-1", &time_ns), "not a length of time");
	assert_fails(parse_duration("nan", &time_ns), "not a length of time");
	assert_fails(parse_duration("1,5", &time_ns), "not a length of time");
}

static void counts_are_checked_against_their_range(void **state)
{
	uint64_t count;

	assert_ok(parse_count("010k", 1, 10000, &count));
	assert_int_equal(count, 10000);
	assert_fails(parse_count("11k", 1, 10000, &count), "from 1 to 10000");
	assert_fails(parse_count("-1", 0, UINT64_MAX, &count), "whole number");
}

static void id_lists_are_sorted_without_repeats(void **state)
{
	AUTO_ARRAY struct id_list list = { 0 };

	assert_ok(parse_id_list("7, 2-4\n3 0\n", &list));
	assert_int_equal(list.count, 5);
	assert_memory_equal(list.items, ((uint32_t[]){ 0, 2, 3, 4, 7 }), 5 * sizeof(uint32_t));
	assert_fails(parse_id_list("4-2", &list), "not a list");
	assert_fails(parse_id_list("", &list), "not a list");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_take_units_in_any_case),
		cmocka_unit_test(counts_are_checked_against_their_range),
		cmocka_unit_test(id_lists_are_sorted_without_repeats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
