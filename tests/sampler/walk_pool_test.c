/* Takes real samples of this program, and compares their walks in the pool with the walker's. */
#include "support/unit.h"

#include <sched.h>

#include "base/clock.h"
#include "perf/ring.h"
#include "sampler/walk_pool.h"

enum {
	SAMPLES = 200,
	COPY_BYTES = 16 << 10,
	RECORD_BYTES = COPY_BYTES + 1024,
	THREADS = 3,
};

static struct perf_event_attr attr;
static uint8_t records[SAMPLES][RECORD_BYTES];
static size_t sizes[SAMPLES];

struct test_pool {
	struct walker *walker;
	struct walk_pool *pool;
	struct process *process;
	struct stack expected, found;
};

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

__attribute__((noinline)) static void work(unsigned depth)
{
	const char *words[] = { "d", "b", "a", "e", "c" };

	if (depth)
		work(depth - 1);
	qsort(words, COUNT_OF(words), sizeof(*words), compare_words);
}

static int take_samples(void **state)
{
	struct ring_set rings = { 0 };
	int cpu = sched_getcpu();
	cpu_set_t one;

	if (!arch_native())
		return 0;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	attr = ring_dummy_attr();
	attr.size = sizeof(attr);
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.disabled = false;
	attr.sample_period = 250 * NS_PER_US;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = arch_native()->perf_mask;
	attr.sample_stack_user = COPY_BYTES;

	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ 0, cpu, -1, -1 });
	cpu_set_t before;

	if (fd < 0)
		return 0;
	sched_getaffinity(0, sizeof(before), &before);
	sched_setaffinity(0, sizeof(one), &one);
	assert_ok(ring_set_add(&rings, &(struct ring_options){ 0, cpu, 256 << 10 }, NULL));
	assert_ok(ring_set_output(rings.items, fd));
	for (size_t count = 0, round = 0; count < SAMPLES; work(round++ % 50)) {
		assert_ok(ring_set_merge(&rings, UINT64_MAX));
		ARRAY_EACH(entry, &rings.entries) {
			if (entry->type == PERF_RECORD_SAMPLE && count < SAMPLES) {
				ring_copy(rings.items, rings.items->tail, records[count],
					  entry->size_bytes);
				sizes[count++] = entry->size_bytes;
			}
			ring_consume(rings.items, entry->size_bytes);
		}
	}
	ring_set_release(&rings);
	return sched_setaffinity(0, sizeof(before), &before);
}

static void start(struct test_pool *test)
{
	struct thread *thread;

	if (!sizes[0]) {
		print_message("needs perf_event_open, and an architecture that can be unwound\n");
		skip();
	}
	assert_ok(walker_create(&(struct walker_options){ arch_native() }, &test->walker));
	assert_ok(walk_pool_create(arch_native(), test->walker, &test->pool));
	assert_ok(space_thread(walker_space(test->walker), getpid(), gettid(), &thread));
	assert_ok(walker_read_maps(test->walker, thread));
	test->process = thread->process;
}

static void test_pool_release(struct test_pool *test)
{
	walk_pool_destroy(test->pool);
	walker_destroy(test->walker);
	free(test->expected.items);
	free(test->found.items);
}

static void start_round(struct test_pool *test)
{
	for (size_t i = 0; i < SAMPLES; i++)
		assert_ok(walk_pool_offer(test->pool, records[i], sizes[i], &attr));
	assert_ok(walk_pool_start(test->pool, THREADS));
}

static void check_sample(struct test_pool *test, size_t index)
{
	struct registers registers = { 0 };
	struct perf_record record;

	assert_true(perf_record_decode(records[index], sizes[index], &attr, &record));
	registers_load(&arch_native()->perf_order, attr.sample_regs_user, &record.sample.registers,
		       &registers);

	struct stack_copy copy = { registers.values[arch_native()->sp], record.sample.stack.at,
				   record.sample.stack.left };

	test->expected.count = test->found.count = 0;
	assert_ok(walk_pool_walk(test->pool, test->process, &registers, &copy, &test->found));
	assert_ok(walker_walk(test->walker, test->process, &registers, &copy, &test->expected));
	assert_int_equal(test->found.end, test->expected.end);
	assert_int_equal(test->found.frame_pointer, test->expected.frame_pointer);
	assert_int_equal(test->found.missing_slot, test->expected.missing_slot);
	assert_int_equal(test->found.count, test->expected.count);
	for (size_t i = 0; i < test->found.count; i++) {
		const struct frame *found = &test->found.items[i];
		const struct frame *expected = &test->expected.items[i];

		assert_ptr_equal(found->object, expected->object);
		assert_int_equal(found->offset, expected->offset);
		assert_int_equal(found->sp, expected->sp);
		assert_int_equal(found->slot, expected->slot);
		assert_int_equal(found->flags, expected->flags);
	}
}

static void run_rounds(struct test_pool *test, unsigned rounds)
{
	while (rounds--) {
		start_round(test);
		for (size_t i = 0; i < SAMPLES; i++)
			check_sample(test, i);
		walk_pool_finish(test->pool);
	}
}

static void early_walks_equal_the_walkers(void **state)
{
	SCOPED(test_pool) test = { 0 };

	start(&test);
	run_rounds(&test, 20);
	/* The first rounds teach the sites. */
	assert_in_range(walk_pool_early_count(test.pool), 10 * SAMPLES, 20 * SAMPLES);
}

static void walk_from_before_a_mapping_is_not_used(void **state)
{
	SCOPED(test_pool) test = { 0 };

	start(&test);
	run_rounds(&test, 5);
	start_round(&test);

	uint64_t early_count = walk_pool_early_count(test.pool);
	struct mapping ours = *process_find(test.process, (uintptr_t)work);

	ours.offset += 4096;
	assert_ok(process_map(test.process, ours));
	for (size_t i = 0; i < SAMPLES; i++)
		check_sample(&test, i);
	assert_int_equal(walk_pool_early_count(test.pool), early_count);
}

static void sites_of_freed_objects_are_forgotten(void **state)
{
	SCOPED(test_pool) test = { 0 };
	struct object *jit;

	start(&test);
	run_rounds(&test, 5);
	assert_ok(objects_for_jit(walker_objects(test.walker), test.process, &jit));
	test.process->jit = NULL;
	walker_sweep(test.walker);
	walker_sweep(test.walker);
	assert_int_equal(objects_freed_count(walker_objects(test.walker)), 1);

	uint64_t early_count = walk_pool_early_count(test.pool);

	start_round(&test);
	check_sample(&test, 0);
	assert_int_equal(walk_pool_early_count(test.pool), early_count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(early_walks_equal_the_walkers),
		cmocka_unit_test(walk_from_before_a_mapping_is_not_used),
		cmocka_unit_test(sites_of_freed_objects_are_forgotten),
	};

	return cmocka_run_group_tests(tests, take_samples, NULL);
}
