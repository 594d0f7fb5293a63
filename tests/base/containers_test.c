#include "support/unit.h"

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/names.h"
#include "base/table.h"

struct pair {
	uint64_t key;
	uint64_t value;
};

static void table_agrees_with_an_array_through_adds_and_removals(void **state)
{
	enum {
		KEYS = 500
	};
	AUTO_TABLE TABLE(struct pair) table = { 0 };
	uint64_t expected[KEYS] = { 0 };
	uint64_t seed = 1;

	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		struct pair *found = TABLE_FIND(&table, key);

		assert_int_equal(found ? found->value : 0, expected[key]);
		expected[key] = random_below(&seed, 3) ? step : 0;
		if (!expected[key]) {
			TABLE_REMOVE(&table, key);
			continue;
		}
		assert_ok(TABLE_INTERN(&table, key, &found, NULL));
		found->value = step;
	}
}

static void sort_by_key_is_ordered_and_stable(void **state)
{
	AUTO_ARRAY ARRAY(struct pair) pairs = { 0 };
	uint64_t seed = 2;

	for (uint64_t i = 0; i < 5000; i++)
		assert_ok(ARRAY_PUSH(&pairs,
				     (struct pair){ random_next(&seed) & 0xf000000f00000f00, i }));
	assert_ok(array_sort_by_key(pairs.items, pairs.count, sizeof(struct pair)));
	for (size_t i = 1; i < pairs.count; i++) {
		const struct pair *pair = &pairs.items[i];

		assert_true(pair[-1].key < pair->key ||
			    (pair[-1].key == pair->key && pair[-1].value < pair->value));
		if (pair[-1].key < pair->key)
			assert_int_equal(array_count_up_to(pairs.items, pairs.count, sizeof(*pair),
							   pair->key - 1),
					 i);
	}
}

static void equal_names_share_a_number(void **state)
{
	SCOPED(names) names = { 0 };
	uint32_t ids[3];

	assert_ok(names_intern(&names, "main", &ids[0]));
	assert_ok(names_intern(&names, "", &ids[1]));
	assert_ok(names_intern(&names, "main", &ids[2]));
	assert_memory_equal(ids, ((uint32_t[]){ 0, 1, 0 }), sizeof(ids));
	assert_string_equal(names_text(&names, 0), "main");
}

static void cursor_reads_what_buffer_wrote_and_no_further(void **state)
{
	uint64_t seed = 3;

	for (unsigned round = 0; round < 2000; round++) {
		SCOPED(buffer) buffer = { 0 };
		int64_t value = (int64_t)random_next(&seed) >> (round % 64);

		buffer_uleb(&buffer, value);
		buffer_sleb(&buffer, value);
		buffer_string(&buffer, "abcdef", 3);

		struct cursor cursor = cursor_over(buffer.bytes, buffer.size);

		assert_int_equal(cursor_uleb(&cursor), value);
		assert_int_equal(cursor_sleb(&cursor), value);
		assert_string_equal(cursor_string(&cursor), "abc");
		assert_false(cursor.failed);
		assert_int_equal(cursor_u8(&cursor), 0);
		assert_true(cursor.failed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(table_agrees_with_an_array_through_adds_and_removals),
		cmocka_unit_test(sort_by_key_is_ordered_and_stable),
		cmocka_unit_test(equal_names_share_a_number),
		cmocka_unit_test(cursor_reads_what_buffer_wrote_and_no_further),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
