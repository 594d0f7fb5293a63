/* The entries are those that the GNU assembler writes for the directives in the comments. */
#include "support/unit.h"

#include "unwind/arm.h"
#include "unwind/exidx.h"

enum {
	TABLES = 0x2000,
	FUNCTION = 0x1000,
};

/* One row, and what .ARM.extab has for it. */
static bool find(uint32_t entry, const uint32_t *extab, size_t count, uint64_t address,
		 struct unwind_rule *out)
{
	uint32_t words[8] = { (FUNCTION - TABLES) & INT32_MAX, entry };

	for (size_t i = 0; i < count; i++)
		words[2 + i] = extab[i];
	return exidx_find_rule(
		&(struct arm_exidx){ { (uint8_t *)words, (2 + count) * 4, TABLES }, TABLES, 8 },
		address, out);
}

static void check(const struct unwind_rule *rule, unsigned base, int64_t cfa, int64_t r4)
{
	assert_int_equal(rule->cfa.base, base);
	assert_int_equal(rule->cfa.offset, cfa);
	assert_int_equal(rule->return_address.offset, -4);
	assert_int_equal(rule_find_saved(rule, 4)->offset, r4);
	assert_int_equal(rule->flags, RULE_AT_CALLS);
}

static void each_form_of_entry_gives_the_frame(void **state)
{
	struct unwind_rule rule;

	/* .save {r4, r5, lr}; .pad #12 */
	assert_true(find(0x8002a9b0, NULL, 0, FUNCTION + 6, &rule));
	check(&rule, ARM_SP, 24, -12);
	/* .save {r4, r7, lr}; .vsave {d8-d9}; .setfp r7, sp */
	assert_true(find(4, (uint32_t[]){ 0x810197c9, 0x818409b0 }, 2, FUNCTION, &rule));
	check(&rule, 7, 28, -12);
	/* .personality; .save {r4, lr}; .pad #1028 */
	assert_true(find(4, (uint32_t[]){ 0x100, 0x01b28001, 0xa8b0b0b0 }, 3, FUNCTION, &rule));
	check(&rule, ARM_SP, 1036, -8);
}

static void what_says_nothing_of_a_call_gives_no_rule(void **state)
{
	struct unwind_rule rule;

	assert_false(find(0x80a8b0b0, NULL, 0, FUNCTION - 1, &rule));
	assert_false(find(1, NULL, 0, FUNCTION, &rule));	  /* .cantunwind */
	assert_false(find(0x808000a8, NULL, 0, FUNCTION, &rule)); /* refuses */
	assert_false(find(0x80b0b0b0, NULL, 0, FUNCTION, &rule)); /* a leaf */
	assert_false(find(0x80a80084, NULL, 0, FUNCTION, &rule)); /* cut short */
	assert_false(find(4, (uint32_t[]){ 0x8102a8b0 }, 1, FUNCTION, &rule));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_of_entry_gives_the_frame),
		cmocka_unit_test(what_says_nothing_of_a_call_gives_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
