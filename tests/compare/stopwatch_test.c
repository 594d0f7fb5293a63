/* Schedules on two CPUs, whose time on an idle machine is known. */
#include "compare/stopwatch.h"

#include "../support/unit.h"
#include "base/array.h"
#include "base/clock.h"

enum step_kind {
	EXEC,
	FORK,
	RUN,
	PREEMPT,
	BLOCK,
	EXIT
};

enum {
	MAIN = 1,
	FIRST_CHILD = 10, /* lower ids are threads of the main process */
};

struct schedule_step {
	uint64_t time_ns;
	enum step_kind kind;
	uint32_t tid;
};

static struct stopwatch_reading read_after(const struct schedule_step *steps, size_t count)
{
	static const struct perf_record records[] = {
		[EXEC] = { PERF_KIND_NAME, PERF_RECORD_MISC_COMM_EXEC },
		[FORK] = { PERF_KIND_FORK, .parent = { MAIN, MAIN } },
		[RUN] = { PERF_KIND_SWITCH },
		[PREEMPT] = { PERF_KIND_SWITCH,
			      PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT },
		[BLOCK] = { PERF_KIND_SWITCH, PERF_RECORD_MISC_SWITCH_OUT },
		[EXIT] = { PERF_KIND_EXIT },
	};
	SCOPED(stopwatch) stopwatch = { .cpu_count = 2 };

	for (size_t i = 0; i < count; i++) {
		struct perf_record record = records[steps[i].kind];

		record.time_ns = 1000 + steps[i].time_ns;
		record.tid = steps[i].tid;
		record.pid = steps[i].tid < FIRST_CHILD ? MAIN : steps[i].tid;
		assert_ok(stopwatch_add(&stopwatch, &record));
	}
	return stopwatch.at_exit;
}

#define assert_reading(steps, time, elapsed, cpu)                                                  \
	do {                                                                                       \
		struct stopwatch_reading reading = read_after(steps, COUNT_OF(steps));             \
		assert_int_equal(reading.time_ns, time);                                           \
		assert_int_equal(reading.elapsed_ns, elapsed);                                     \
		assert_int_equal(reading.cpu_ns, cpu);                                             \
	} while (0)

static void sleep_counts_and_other_programs_do_not(void **state)
{
	const struct schedule_step steps[] = { { 0, EXEC, MAIN },  { 10, PREEMPT, MAIN },
					       { 50, RUN, MAIN },  { 60, BLOCK, MAIN },
					       { 160, RUN, MAIN }, { 165, EXIT, MAIN } };

	assert_reading(steps, 125, 165, 25);
}

static void threads_count_as_parallel_however_unfairly_they_ran(void **state)
{
	const struct schedule_step idle[] = { { 0, EXEC, MAIN },
					      { 0, FORK, 2 },
					      { 0, RUN, 2 },
					      { 100, EXIT, 2 },
					      { 100, EXIT, MAIN } };
	const struct schedule_step busy[] = { { 0, EXEC, MAIN },    { 0, FORK, 2 },
					      { 100, BLOCK, MAIN }, { 130, RUN, 2 },
					      { 230, EXIT, 2 },	    { 230, RUN, MAIN },
					      { 230, EXIT, MAIN } };

	assert_reading(idle, 100, 100, 200);
	assert_reading(busy, 100, 230, 200);
}

static void threads_that_wait_for_each_other_count_as_serial(void **state)
{
	const struct schedule_step steps[] = { { 0, EXEC, MAIN },    { 0, FORK, 2 },
					       { 0, RUN, 2 },	     { 0, BLOCK, 2 },
					       { 100, BLOCK, MAIN }, { 100, RUN, 2 },
					       { 200, EXIT, 2 },     { 200, RUN, MAIN },
					       { 200, EXIT, MAIN } };

	assert_reading(steps, 200, 200, 200);
}

static void late_wake_after_an_exit_is_no_sleep_unless_it_is_long(void **state)
{
	struct schedule_step steps[] = { { 0, EXEC, MAIN },  { 0, FORK, 2 },   { 0, BLOCK, MAIN },
					 { 0, RUN, 2 },	     { 100, EXIT, 2 }, { 150, RUN, MAIN },
					 { 150, EXIT, MAIN } };

	assert_reading(steps, 100, 150, 100);
	steps[5].time_ns = steps[6].time_ns = NS_PER_S;
	assert_reading(steps, NS_PER_S, NS_PER_S, 100);
}

static void more_threads_than_cpus_wait_for_themselves(void **state)
{
	const struct schedule_step steps[] = { { 0, EXEC, MAIN },  { 0, FORK, 2 },
					       { 0, FORK, 3 },	   { 0, RUN, 2 },
					       { 100, EXIT, 2 },   { 100, BLOCK, MAIN },
					       { 100, RUN, 3 },	   { 200, EXIT, 3 },
					       { 200, RUN, MAIN }, { 200, EXIT, MAIN } };

	assert_reading(steps, 200, 200, 300);
}

static void children_that_outlive_the_command_do_not_count(void **state)
{
	const struct schedule_step steps[] = { { 0, EXEC, MAIN },
					       { 10, FORK, FIRST_CHILD },
					       { 10, RUN, FIRST_CHILD },
					       { 20, EXIT, MAIN },
					       { 500, EXIT, FIRST_CHILD } };

	assert_reading(steps, 20, 20, 30);
}

static void threads_that_are_gone_take_no_time(void **state)
{
	const struct schedule_step late_switch[] = {
		{ 0, EXEC, MAIN }, { 0, FORK, 2 }, { 0, EXIT, 2 }, { 0, RUN, 2 }, { 10, EXIT, MAIN }
	};
	const struct schedule_step exec_by_thread[] = { { 0, EXEC, MAIN }, { 0, FORK, 2 },
							{ 0, RUN, 2 },	   { 0, EXIT, MAIN },
							{ 0, EXEC, MAIN }, { 10, EXIT, MAIN } };

	assert_reading(late_switch, 10, 10, 10);
	assert_reading(exec_by_thread, 10, 10, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sleep_counts_and_other_programs_do_not),
		cmocka_unit_test(threads_count_as_parallel_however_unfairly_they_ran),
		cmocka_unit_test(threads_that_wait_for_each_other_count_as_serial),
		cmocka_unit_test(late_wake_after_an_exit_is_no_sleep_unless_it_is_long),
		cmocka_unit_test(more_threads_than_cpus_wait_for_themselves),
		cmocka_unit_test(children_that_outlive_the_command_do_not_count),
		cmocka_unit_test(threads_that_are_gone_take_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
