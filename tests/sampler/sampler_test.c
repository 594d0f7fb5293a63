#include "support/unit.h"

#include <malloc.h>

#include "base/clock.h"
#include "log/reader.h"
#include "sampler/sampler.h"

enum {
	CYCLES,
	OFF_CPU,
	RUN_QUEUE,
	PID = 7,
};

#define START_NS (5 * NS_PER_S + 123)

struct test_sampler {
	struct recorded_files files;
	struct log_writer *log;
	struct sampler *sampler;
	struct log_reader *reader;
};

static void identify_nothing(struct recorded_files *files, struct log_object *object)
{
}

static struct elf_file *open_nothing(struct recorded_files *files, const struct log_object *object)
{
	return NULL;
}

static void start(struct test_sampler *test, bool is_live)
{
	static const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_IP };
	static const struct sampler_event events[] = {
		{ &attr, CYCLES },
		{ &attr, OFF_CPU, .is_off_cpu = true, .run_queue_event = RUN_QUEUE },
	};
	static const struct log_event described[] = {
		{ "cycles", .leader = CYCLES },
		{ LOG_OFF_CPU_EVENT, LOG_UNIT_NANOSECONDS, OFF_CPU },
		{ LOG_RUN_QUEUE_EVENT, LOG_UNIT_NANOSECONDS, RUN_QUEUE },
	};

	test->files = (struct recorded_files){ identify_nothing, open_nothing };
	assert_ok(log_writer_create(&(struct log_header){ "", "", "", "", "none", 0, described, 3 },
				    &test->log));
	assert_ok(sampler_create(&(struct sampler_options){ test->log, "", events, 2, START_NS,
							    is_live ? NULL : &test->files },
				 &test->sampler));
	assert_ok(log_reader_create(&test->reader));
}

static void test_sampler_release(struct test_sampler *test)
{
	sampler_destroy(test->sampler);
	log_writer_destroy(test->log);
	log_reader_destroy(test->reader);
}

static uint64_t at(uint64_t time_ms)
{
	return START_NS + time_ms * NS_PER_MS;
}

static void add(struct test_sampler *test, enum perf_record_kind kind, uint16_t misc,
		uint32_t event, uint64_t time_ms)
{
	struct perf_record record = {
		kind, PERF_RECORD_MISC_USER | misc, PID, PID, 0, at(time_ms)
	};

	assert_ok(sampler_add(test->sampler, &record, event));
}

static void leave_cpu(struct test_sampler *test, bool is_preempted, uint64_t time_ms)
{
	add(test, PERF_KIND_SAMPLE, 0, OFF_CPU, time_ms);
	add(test, PERF_KIND_SWITCH,
	    PERF_RECORD_MISC_SWITCH_OUT | (is_preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0),
	    OFF_CPU, time_ms);
}

static void enter_cpu(struct test_sampler *test, uint64_t time_ms)
{
	add(test, PERF_KIND_SWITCH, 0, OFF_CPU, time_ms);
}

static const struct log_block *end_segment(struct test_sampler *test)
{
	const struct log_block *block;
	struct log_output output;

	assert_ok(log_writer_flush(test->log, LOG_FLUSH_SEGMENT, &output));
	assert_ok(log_reader_feed(test->reader, output.bytes, output.size_bytes));
	assert_ok(log_reader_next(test->reader, &block));
	require(block);
	return block;
}

/* `expected` lists each sample as EVENT:START+LENGTH, in microseconds. */
static void check_segment(struct test_sampler *test, const char *expected)
{
	const struct log_block *block = end_segment(test);
	char found[256] = "";

	ARRAY_EACH(sample, &block->samples)
		snprintf(found + strlen(found), sizeof(found) - strlen(found), "%s:%g+%g ",
			 block->header->events[sample->event].name, (double)sample->time_ns / 1e3,
			 (double)sample->period / 1e3);
	assert_string_equal(found, expected);
}

static void waits_have_a_start_a_length_and_a_kind_and_do_not_abut(void **state)
{
	SCOPED(test_sampler) test;

	start(&test, false);
	leave_cpu(&test, false, 1);
	enter_cpu(&test, 4);
	leave_cpu(&test, false, 4);
	enter_cpu(&test, 5);
	leave_cpu(&test, true, 7);
	enter_cpu(&test, 9);
	check_segment(&test, "off-cpu:1000+3000 off-cpu:4001+999 run-queue:7000+2000 ");
}

static void long_wait_is_in_every_segment_in_pieces_that_abut(void **state)
{
	SCOPED(test_sampler) test;

	start(&test, false);
	leave_cpu(&test, false, 1);
	assert_ok(sampler_settle(test.sampler, at(100) + 999));
	check_segment(&test, "off-cpu:1000+99000 ");
	assert_ok(sampler_tick(test.sampler, at(700)));
	assert_ok(sampler_settle(test.sampler, at(800)));
	check_segment(&test, "off-cpu:100000+600000 off-cpu:700000+100000 ");
}

static void pause_and_reset_cut_waits(void **state)
{
	SCOPED(test_sampler) test;

	start(&test, false);
	leave_cpu(&test, false, 1);
	assert_ok(sampler_set_paused(test.sampler, true, at(10)));
	enter_cpu(&test, 20);
	add(&test, PERF_KIND_SAMPLE, 0, CYCLES, 25);
	leave_cpu(&test, true, 30);
	assert_ok(sampler_set_paused(test.sampler, false, at(50)));
	enter_cpu(&test, 55);
	check_segment(&test, "off-cpu:1000+9000 run-queue:50000+5000 ");
	leave_cpu(&test, false, 60);
	sampler_reset(test.sampler, at(70));
	enter_cpu(&test, 72);
	check_segment(&test, "off-cpu:70000+2000 ");
}

static void new_thread_is_on_the_run_queue_from_its_fork(void **state)
{
	struct perf_record fork = { PERF_KIND_FORK, 0, PID, PID, 0, at(2), .parent = { 1, 1 } };
	SCOPED(test_sampler) test;

	start(&test, false);
	assert_ok(sampler_add(test.sampler, &fork, SAMPLER_NO_EVENT));
	enter_cpu(&test, 6);
	check_segment(&test, "run-queue:2000+4000 ");
}

static void add_walked(struct test_sampler *test, enum log_stack_end end, uint64_t period)
{
	struct frame frame = { objects_unknown(walker_objects(sampler_walker(test->sampler))) };
	struct stack stack = { &frame, 1, .end = end };

	assert_ok(sampler_add_walked(
		test->sampler,
		&(struct walked_sample){ CYCLES, PID, PID, 0, at(1), period, &stack }));
}

static void first_samples_of_frequency_mode_hardly_weigh_in_the_summary(void **state)
{
	double percent[LOG_STACK_ENDS];
	SCOPED(test_sampler) test;

	start(&test, false);
	for (int i = 0; i < 10; i++)
		add_walked(&test, LOG_STACK_CUT, 1);
	add_walked(&test, LOG_STACK_WHOLE, 990);
	sampler_stack_shares(test.sampler, percent);
	assert_float_equal(percent[LOG_STACK_WHOLE], 99, 1e-4);
	assert_float_equal(percent[LOG_STACK_CUT], 1, 1e-4);
}

/* Each process maps a file of its own, is sampled, waits, and exits. */
static void churn(struct test_sampler *test, uint32_t first, uint32_t count)
{
	for (uint32_t pid = first; pid < first + count; pid++) {
		char path[32];
		struct perf_record records[] = {
			{ PERF_KIND_FORK, .parent = { 1, 1 } },
			{ PERF_KIND_MAP, PERF_RECORD_MISC_USER,
			  .map = { 4096, 4096, .path = path } },
			{ PERF_KIND_SAMPLE, PERF_RECORD_MISC_USER, .sample = { 5000 } },
			{ PERF_KIND_SWITCH, PERF_RECORD_MISC_SWITCH_OUT },
			{ PERF_KIND_SWITCH },
			{ PERF_KIND_EXIT },
		};

		snprintf(path, sizeof(path), "/program%u", pid);
		for (size_t i = 0; i < COUNT_OF(records); i++) {
			records[i].pid = records[i].tid = pid;
			records[i].time_ns = at(pid * 2ULL) + i * 2 * NS_PER_US;
			assert_ok(sampler_add(test->sampler, &records[i], OFF_CPU));
		}
		assert_ok(sampler_tick(test->sampler, at(pid * 2ULL + 1)));
		if (pid % 1000 == 0)
			end_segment(test);
	}
}

static void nothing_grows_with_the_processes_that_have_gone(void **state)
{
	SCOPED(test_sampler) test;

	start(&test, false);
	churn(&test, 1000, 5000);

	struct mallinfo2 early = mallinfo2();

	churn(&test, 6000, 45000);

	struct mallinfo2 late = mallinfo2();

	assert_in_range(space_thread_count(walker_space(sampler_walker(test.sampler))), 1, 700);
	/* A sanitizer's allocator reports zeroes. */
	assert_in_range(late.uordblks + late.hblkhd, 0, (early.uordblks + early.hblkhd) * 11 / 10);
}

static void thread_whose_exit_was_lost_is_forgotten(void **state)
{
	const uint32_t impossible_tid = 1 << 23;
	SCOPED(test_sampler) test;

	start(&test, true);

	const struct space *space = walker_space(sampler_walker(test.sampler));

	assert_ok(sampler_add_thread(test.sampler, impossible_tid, impossible_tid, "gone"));
	assert_ok(sampler_add_thread(test.sampler, getpid(), getpid(), "here"));
	assert_ok(sampler_tick(test.sampler, clock_perf_ns()));
	assert_int_equal(space_thread_count(space), 2);
	assert_ok(sampler_tick(test.sampler, clock_perf_ns() + 2 * NS_PER_S));
	assert_int_equal(space_thread_count(space), 1);
	assert_non_null(space_find_thread(space, getpid()));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waits_have_a_start_a_length_and_a_kind_and_do_not_abut),
		cmocka_unit_test(long_wait_is_in_every_segment_in_pieces_that_abut),
		cmocka_unit_test(pause_and_reset_cut_waits),
		cmocka_unit_test(new_thread_is_on_the_run_queue_from_its_fork),
		cmocka_unit_test(first_samples_of_frequency_mode_hardly_weigh_in_the_summary),
		cmocka_unit_test(nothing_grows_with_the_processes_that_have_gone),
		cmocka_unit_test(thread_whose_exit_was_lost_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
