#include "support/unit.h"

#include "space/proc_maps.h"
#include "space/space.h"

static struct object *object_numbered(uintptr_t number)
{
	return (struct object *)number;
}

static void newer_mappings_replace_what_they_overlap(void **state)
{
	enum {
		ADDRESSES = 64
	};
	AUTO(space) *space = NULL;
	struct mapping expected[ADDRESSES] = { 0 };
	struct thread *thread;
	uint64_t seed = 1;

	assert_ok(space_create(NULL, &space));
	assert_ok(space_thread(space, 1, 1, &thread));
	for (uintptr_t number = 1; number < 2000; number++) {
		struct mapping mapping = { .start = random_below(&seed, ADDRESSES) };

		mapping.end =
			mapping.start + random_below(&seed, MIN(ADDRESSES - mapping.start, 12) + 1);
		mapping.offset = random_below(&seed, 1000);
		mapping.object = object_numbered(number);
		assert_ok(process_map(thread->process, mapping));
		for (uint64_t at = 0; at < ADDRESSES; at++) {
			const struct mapping *found = process_find(thread->process, at);

			if (at >= mapping.start && at < mapping.end)
				expected[at] = mapping;
			assert_ptr_equal(found ? found->object : NULL, expected[at].object);
			if (found)
				assert_int_equal(found->offset - found->start,
						 expected[at].offset - expected[at].start);
		}
	}
}

static void child_keeps_a_copy_until_its_exec(void **state)
{
	AUTO(space) *space = NULL;
	struct thread *parent;

	assert_ok(space_create(NULL, &space));
	assert_ok(space_thread(space, 1, 1, &parent));
	space_rename(parent, "shell");
	assert_ok(process_map(parent->process, (struct mapping){ 10, 20, 0, object_numbered(1) }));
	assert_ok(space_fork(space, 1, 1, 2, 2, 5));
	assert_ok(process_map(parent->process, (struct mapping){ 10, 20, 0, object_numbered(2) }));

	struct thread *child = space_find_thread(space, 2);

	assert_string_equal(child->process->name, "shell");
	assert_ptr_equal(process_find(child->process, 15)->object, object_numbered(1));
	space_exec(space, child, 6);
	assert_null(process_find(child->process, 15));
	assert_non_null(process_find(parent->process, 15));
}

static void process_outlives_its_main_thread_and_a_reused_id_starts_afresh(void **state)
{
	AUTO(space) *space = NULL;
	struct thread *main_thread;

	assert_ok(space_create(NULL, &space));
	assert_ok(space_thread(space, 5, 5, &main_thread));
	assert_ok(process_map(main_thread->process, (struct mapping){ 10, 20 }));
	assert_ok(space_fork(space, 5, 5, 5, 6, 1));
	space_exit(space, 5, 2);
	space_reap(space, 3);
	assert_null(space_find_thread(space, 5));
	assert_non_null(process_find(space_find_thread(space, 6)->process, 15));

	space_exit(space, 6, 4);
	assert_ok(space_fork(space, 1, 1, 5, 5, 5));
	space_reap(space, 6);
	assert_null(process_find(space_find_thread(space, 5)->process, 15));
	assert_int_equal(space_thread_count(space), 2);
}

static void proc_lists_our_own_code(void **state)
{
	SCOPED(proc_maps) maps = { 0 };
	struct perf_map map;
	unsigned found = 0;

	assert_ok(proc_maps_read(&maps, getpid(), gettid()));
	while (proc_maps_next(&maps, &map))
		if ((uintptr_t)proc_lists_our_own_code - map.start < map.size)
			found += strstr(map.path, "/space_space_test") != NULL;
	assert_int_equal(found, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(newer_mappings_replace_what_they_overlap),
		cmocka_unit_test(child_keeps_a_copy_until_its_exec),
		cmocka_unit_test(process_outlives_its_main_thread_and_a_reused_id_starts_afresh),
		cmocka_unit_test(proc_lists_our_own_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
