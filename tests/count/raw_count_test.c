/* What the kernel's figures become, on machines that the tests do not run on. */
#include "../support/unit.h"

#include "count/raw_count.h"

static struct count counted(struct evsel evsel, const struct counter_values *values, size_t count)
{
	struct evsel evsels[2] = { evsel };
	struct evlist evlist = { .width = 2, .evsels = evsels, .turn_count = 1 };
	struct raw_count raw[2] = { 0 };

	for (size_t i = 0; i < count; i++)
		raw_count_add_values(&raw[0], &values[i]);
	raw_counts_finish(&evlist, SCOPE_THREAD, raw);
	return raw_count_scale(evsels, raw);
}

static void two_kinds_of_core_are_summed_and_not_scaled(void **state)
{
	struct count count =
		counted((struct evsel){ 0 },
			(struct counter_values[]){ { 900, 1000, 300 }, { 700, 1000, 700 } }, 2);

	assert_int_equal(count.value, 1600);
	assert_float_equal(count.coverage, 100, 0);
	assert_false(count.was_multiplexed);
}

static void an_event_of_one_kind_of_core_is_not_scaled_to_the_other(void **state)
{
	struct count count = counted((struct evsel){ .lacks_some_cpus = true },
				     &(struct counter_values){ 900, 1000, 300 }, 1);

	assert_int_equal(count.value, 900);
	assert_float_equal(count.coverage, 30, 0.001);
}

static void a_multiplexed_count_is_scaled(void **state)
{
	struct count count =
		counted((struct evsel){ 0 }, &(struct counter_values){ 100, 1000, 250 }, 1);

	assert_int_equal(count.value, 400);
	assert_true(count.was_multiplexed);
}

static void time_that_the_kernel_drops_at_an_exit_is_taken_from_the_clock(void **state)
{
	struct evsel evsels[3] = { { 0 }, { .lacks_some_cpus = true } };
	struct evlist evlist = { .width = 3, .evsels = evsels, .turn_count = 1 };
	struct raw_count raw[3] = { 0 };

	raw_count_add_values(&raw[0], &(struct counter_values){ 100, 500, 500 });
	raw_count_add_values(&raw[1], &(struct counter_values){ 100, 500, 500 });
	raw_count_add_values(&raw[2], &(struct counter_values){ 0, 1000, 1000 });
	raw_counts_finish(&evlist, SCOPE_THREAD, raw);
	for (size_t i = 0; i < 2; i++) {
		struct count count = raw_count_scale(&evsels[i], &raw[i]);

		assert_int_equal(count.value, evsels[i].lacks_some_cpus ? 100 : 200);
		assert_float_equal(count.coverage, 50, 0.001);
	}
}

static void never_scheduled_differs_from_idle(void **state)
{
	assert_int_equal(
		counted((struct evsel){ 0 }, &(struct counter_values){ 0, 1000, 0 }, 1).state,
		COUNT_NOT_COUNTED);
	assert_int_equal(counted((struct evsel){ 0 }, &(struct counter_values){ 0, 0, 0 }, 1).state,
			 COUNT_IDLE);
	assert_int_equal(counted((struct evsel){ 0 }, &(struct counter_values){ 0, 9, 9 }, 1).state,
			 COUNT_COUNTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_kinds_of_core_are_summed_and_not_scaled),
		cmocka_unit_test(an_event_of_one_kind_of_core_is_not_scaled_to_the_other),
		cmocka_unit_test(a_multiplexed_count_is_scaled),
		cmocka_unit_test(time_that_the_kernel_drops_at_an_exit_is_taken_from_the_clock),
		cmocka_unit_test(never_scheduled_differs_from_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
