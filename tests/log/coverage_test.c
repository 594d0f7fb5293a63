#include "support/unit.h"

#include "base/clock.h"
#include "log/coverage.h"
#include "log/reader.h"
#include "log/writer.h"

static const struct log_event cycles = { "cycles", .frequency_hz = 1000, .needs_counter = true };
static const struct log_event clock_event = { "cpu-clock", LOG_UNIT_NANOSECONDS,
					      .frequency_hz = 1000 };

/* A second of a target, for which the event ran and was sampled by these percentages. */
static struct log_event_count second(unsigned running, unsigned sampled, uint64_t exited_threads)
{
	uint64_t running_ns = NS_PER_S / 100 * running;

	return (struct log_event_count){ 0,	   running_ns, running_ns / 100 * sampled,
					 NS_PER_S, running_ns, exited_threads };
}

static enum coverage_gap gap_of(struct log_event event, struct log_event_count count)
{
	return log_coverage_gap(&event, &count);
}

static void coverage_is_the_share_that_ran_times_the_share_sampled(void **state)
{
	struct log_event_count count = second(50, 80, 0);

	assert_float_equal(log_event_coverage(&count, NULL), 40, 1e-6);
	count.sampled = 2 * count.count;
	assert_float_equal(log_event_coverage(&count, NULL), 50, 1e-6);
	assert_float_equal(log_event_coverage(&(struct log_event_count){ 0 },
					      &(struct log_totals){ .samples = 3, .lost = 1 }),
			   75, 1e-6);
}

static void each_gap_gets_its_own_cause(void **state)
{
	struct log_event one_kind = cycles;
	struct log_event user_only = clock_event;

	one_kind.lacks_some_cpus = true;
	user_only.excludes_kernel = true;
	assert_int_equal(gap_of(cycles, second(100, 95, 0)), COVERAGE_GAP_NONE);
	assert_int_equal(gap_of(cycles, second(0, 0, 0)), COVERAGE_GAP_NEVER_SCHEDULED);
	assert_int_equal(gap_of(cycles, second(50, 100, 0)), COVERAGE_GAP_MULTIPLEXED);
	assert_int_equal(gap_of(one_kind, second(50, 100, 0)), COVERAGE_GAP_CORE_TYPE);
	assert_int_equal(gap_of(clock_event, second(50, 100, 0)), COVERAGE_GAP_LATE_OPEN);
	assert_int_equal(gap_of(clock_event, second(100, 2, 2000)), COVERAGE_GAP_SHORT_THREADS);
	assert_int_equal(gap_of(clock_event, second(100, 50, 3)), COVERAGE_GAP_UNSAMPLED);
	assert_int_equal(gap_of(user_only, second(100, 50, 0)), COVERAGE_GAP_NONE);
	user_only.is_kernel_denied = true;
	assert_int_equal(gap_of(user_only, second(100, 50, 0)), COVERAGE_GAP_KERNEL_TIME);
}

static void a_run_of_a_few_periods_raises_no_alarm(void **state)
{
	uint64_t length_ns = 3 * NS_PER_MS;

	assert_int_equal(gap_of(clock_event,
				(struct log_event_count){ 0, length_ns, 0, length_ns, length_ns }),
			 COVERAGE_GAP_NONE);
}

static void counts_flags_ranges_and_lines_read_back(void **state)
{
	const struct log_event event = { "cycles", .is_kernel_denied = true,
					 .needs_counter = true };
	const struct log_header header = { "h", "k", "a", "c", "auto", 1, &event, 1 };
	const struct log_event_count count = second(50, 80, 7);
	AUTO(log_writer) *writer = NULL;
	AUTO(log_reader) *reader = NULL;
	const struct log_block *block;
	struct log_output output;
	uint32_t id;

	assert_ok(log_writer_create(&header, &writer));
	assert_ok(log_writer_object(writer, &(struct log_object){ .path = "/x" }, &id));
	assert_ok(log_writer_thread(writer, &(struct log_thread){ 1, 1, "x", "x", "x -v" }, &id));
	assert_ok(log_writer_symbol(writer, &(struct log_symbol){ 0, 16, 32, "" }));
	assert_ok(log_writer_line(writer, &(struct log_line){ 0, 20, 4, "x.js", 9 }));
	assert_ok(log_writer_event_count(writer, &count));
	assert_ok(log_writer_flush(writer, LOG_FLUSH_END, &output));
	assert_ok(log_reader_create(&reader));
	assert_ok(log_reader_feed(reader, output.bytes, output.size_bytes));
	assert_ok(log_reader_next(reader, &block));
	require(block && block->event_counts.count == 1 && block->threads.count == 1 &&
		block->symbols.count == 1 && block->lines.count == 1);

	const struct log_event *read_event = block->header->events;
	const struct log_event_count *read_count = block->event_counts.items;

	assert_true(read_event->is_kernel_denied && read_event->needs_counter &&
		    !read_event->lacks_some_cpus);
	assert_float_equal(log_event_coverage(read_count, NULL), 40, 1e-6);
	assert_int_equal(read_count->exited_threads, 7);
	assert_string_equal(block->threads.items->command_line, "x -v");
	assert_true(!*block->symbols.items->name && block->symbols.items->size == 32);
	assert_string_equal(block->lines.items->file, "x.js");
	assert_int_equal(block->lines.items->line, 9);
}

static void ranges_around_frames_read_back(void **state)
{
	const struct log_header header = { "h", "k", "a", "c", "auto" };
	AUTO(log_writer) *writer = NULL;
	AUTO(log_reader) *reader = NULL;
	const struct log_block *block;
	struct log_output output;
	uint32_t id;

	assert_ok(log_writer_create(&header, &writer));
	assert_ok(log_reader_create(&reader));
	assert_ok(log_writer_object(writer, &(struct log_object){ .path = "/x" }, &id));
	for (uint64_t base = 1 << 20; base <= 2 << 20; base += 1 << 20) {
		/* Every third frame has a range, and the last frame two. */
		for (uint64_t i = 0; i < 9; i++) {
			struct log_symbol range = { 0, base + i * 100, 50 + i, "" };

			assert_ok(log_writer_frame(writer, &(struct log_frame){ range.offset + i },
						   &id, NULL));
			if (i % 3 == 2)
				assert_ok(log_writer_symbol(writer, &range));
		}
		assert_ok(log_writer_symbol(writer, &(struct log_symbol){ 0, base, 900, "" }));
		assert_ok(log_writer_flush(writer, LOG_FLUSH_BLOCK, &output));
		assert_ok(log_reader_feed(reader, output.bytes, output.size_bytes));
		assert_ok(log_reader_next(reader, &block));
		require(block && block->symbols.count == 4);
		assert_int_equal(block->symbols.items[0].size, 900);
		for (size_t i = 1; i < 4; i++) {
			assert_int_equal(block->symbols.items[i].offset, base + (3 * i - 1) * 100);
			assert_int_equal(block->symbols.items[i].size, 50 + 3 * i - 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(coverage_is_the_share_that_ran_times_the_share_sampled),
		cmocka_unit_test(each_gap_gets_its_own_cause),
		cmocka_unit_test(a_run_of_a_few_periods_raises_no_alarm),
		cmocka_unit_test(counts_flags_ranges_and_lines_read_back),
		cmocka_unit_test(ranges_around_frames_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
