#include "../support/unit.h"

#include "selftest/stack_check.h"
#include "selftest/workloads.h"

#define HEAVY "workload_choose;workload_heavy;workload_heavy_inner;workload_heavy_leaf"

static struct stack_scores verdicts_of(const char *root, unsigned depth, const char *rest)
{
	AUTO_FCLOSE FILE *faults = fopen("/dev/null", "w");
	char line[4096], *end = stpcpy(stpcpy(line, "pmcprof;"), root);

	while (depth--)
		end = stpcpy(end, "workload_recurse;");
	stpcpy(stpcpy(end, rest), " 7\n");
	return stacks_check(line, faults);
}

static void true_stacks_are_right(void **state)
{
	const char *root = "_start;main;workload_stacks;";

	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH, HEAVY).right, 7);
	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH, HEAVY ";asm_sysvec;irq_exit").heavy, 7);
	assert_int_equal(verdicts_of(root, 3, "workload_recurse").right, 7);
	assert_int_equal(verdicts_of("_start;", 0, "main").outside, 7);
}

static void a_false_caller_or_depth_is_wrong(void **state)
{
	const char *root = "_start;main;workload_stacks;";

	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH - 1, HEAVY).wrong, 7);
	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH + 1, HEAVY).wrong, 7);
	assert_int_equal(verdicts_of("main;", WORKLOAD_DEPTH, HEAVY).wrong, 7);
	assert_int_equal(verdicts_of("main;", 0, HEAVY).wrong, 7);
	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH,
				     "workload_choose;workload_light;workload_heavy_inner")
				 .wrong,
			 7);
	assert_int_equal(verdicts_of(root, WORKLOAD_DEPTH,
				     "workload_choose;workload_heavy;workload_heavy_leaf")
				 .wrong,
			 7);
}

static void a_short_or_marked_stack_is_incomplete(void **state)
{
	assert_int_equal(verdicts_of("", 0, HEAVY).incomplete, 7);
	assert_int_equal(verdicts_of("", 5, HEAVY).incomplete, 7);
	assert_int_equal(
		verdicts_of("", 0, "workload_light [guessed];workload_heavy_leaf").incomplete, 7);
	assert_int_equal(verdicts_of("[cut];", 5, HEAVY).incomplete, 7);
	assert_int_equal(verdicts_of("main [guessed];", 0, HEAVY).incomplete, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(true_stacks_are_right),
		cmocka_unit_test(a_false_caller_or_depth_is_wrong),
		cmocka_unit_test(a_short_or_marked_stack_is_incomplete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
