/* What the kernel's figures become, on machines that the tests do not run on. */
#include "../support/unit.h"

#include "count/meter.h"

static struct count counted(struct column column, const struct slot_values *slots, size_t count)
{
	struct column columns[2] = { column };
	struct meter meter = { .width = 2, .columns = columns, .turn_count = 1 };
	struct reading readings[2] = { 0 };

	for (size_t i = 0; i < count; i++)
		reading_add_slot(&readings[0], &slots[i]);
	readings_settle(&meter, readings);
	return reading_scale(&meter, 0, readings);
}

static void two_kinds_of_core_are_summed_and_not_scaled(void **state)
{
	struct count count =
		counted((struct column){ 0 },
			(struct slot_values[]){ { 900, 1000, 300 }, { 700, 1000, 700 } }, 2);

	assert_int_equal(count.value, 1600);
	assert_int_equal(count.running_ns, count.wanted_ns);
	assert_false(count.was_displaced);
}

static void an_event_of_one_kind_of_core_is_not_scaled_to_the_other(void **state)
{
	struct count count = counted((struct column){ .is_on_one_kind = true },
				     &(struct slot_values){ 900, 1000, 300 }, 1);

	assert_int_equal(count.value, 900);
	assert_int_equal(count.running_ns, 300);
	assert_int_equal(count.wanted_ns, 1000);
}

static void a_multiplexed_count_is_scaled(void **state)
{
	struct count count =
		counted((struct column){ 0 }, &(struct slot_values){ 100, 1000, 250 }, 1);

	assert_int_equal(count.value, 400);
	assert_true(count.was_displaced);
}

static void never_scheduled_differs_from_idle(void **state)
{
	assert_int_equal(
		counted((struct column){ 0 }, &(struct slot_values){ 0, 1000, 0 }, 1).state,
		COUNT_NOT_COUNTED);
	assert_int_equal(counted((struct column){ 0 }, &(struct slot_values){ 0, 0, 0 }, 1).state,
			 COUNT_IDLE);
	assert_int_equal(counted((struct column){ 0 }, &(struct slot_values){ 0, 9, 9 }, 1).state,
			 COUNT_COUNTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_kinds_of_core_are_summed_and_not_scaled),
		cmocka_unit_test(an_event_of_one_kind_of_core_is_not_scaled_to_the_other),
		cmocka_unit_test(a_multiplexed_count_is_scaled),
		cmocka_unit_test(never_scheduled_differs_from_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
