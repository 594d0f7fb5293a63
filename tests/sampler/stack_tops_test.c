#include "support/unit.h"

#include "sampler/stack_tops.h"

enum {
	TID = 7,
	START = 0x10000,
	ROOT_WORD = 100,
	ROOT_ADDRESS = 0x401000,
};

struct scene {
	struct stack_tops tops;
	uint64_t words[1024];
};

static struct stack_copy copy_of(const struct scene *scene, size_t size_bytes)
{
	return (struct stack_copy){ START, (const uint8_t *)scene->words, size_bytes };
}

static size_t guess(const struct scene *scene, uint64_t sp)
{
	return stack_tops_guess(&scene->tops, TID, sp, sizeof(scene->words));
}

static void note(struct scene *scene, enum log_stack_end end, size_t size_bytes)
{
	struct frame root = { .slot = START + 8 * ROOT_WORD, .sp = START + 8 * (ROOT_WORD + 1) };
	struct stack stack = { .items = &root, .count = 1, .end = end };
	struct stack_copy copy = copy_of(scene, size_bytes);

	scene->words[ROOT_WORD] = ROOT_ADDRESS;
	stack_tops_note(&scene->tops, TID, &stack, &copy);
}

static void an_unknown_stack_is_copied_whole(void **state)
{
	struct scene scene = { 0 };

	assert_int_equal(guess(&scene, START), sizeof(scene.words));
	note(&scene, LOG_STACK_CUT, sizeof(scene.words));
	assert_int_equal(guess(&scene, START), sizeof(scene.words));
}

static void a_known_stack_is_copied_to_just_past_its_root(void **state)
{
	struct scene scene = { 0 };

	note(&scene, LOG_STACK_WHOLE, sizeof(scene.words));

	struct stack_copy part = copy_of(&scene, guess(&scene, START));

	assert_in_range(part.size, 8 * (ROOT_WORD + 1), 8 * ROOT_WORD + 512);
	assert_true(stack_tops_confirm(&scene.tops, TID, &part));
	/* Another stack of the same thread, above and below the first. */
	assert_int_equal(guess(&scene, START + 0x100000), sizeof(scene.words));
	assert_int_equal(guess(&scene, 0x100), sizeof(scene.words));

	scene.words[ROOT_WORD]++;
	assert_false(stack_tops_confirm(&scene.tops, TID, &part));
}

static void a_top_that_cut_a_stack_is_not_learnt_again(void **state)
{
	struct scene scene = { 0 };

	note(&scene, LOG_STACK_WHOLE, sizeof(scene.words));
	note(&scene, LOG_STACK_CUT, guess(&scene, START));
	note(&scene, LOG_STACK_WHOLE, sizeof(scene.words));
	assert_int_equal(guess(&scene, START), sizeof(scene.words));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unknown_stack_is_copied_whole),
		cmocka_unit_test(a_known_stack_is_copied_to_just_past_its_root),
		cmocka_unit_test(a_top_that_cut_a_stack_is_not_learnt_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
