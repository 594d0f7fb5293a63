#include "support/unit.h"

#include "base/clock.h"
#include "unwind/join.h"

enum {
	DEPTH = 12,
	COPIED = 5,
	CALLER_A = 100,
	CALLER_B = 200
};

/* The innermost `count` of DEPTH frames. The one next to the root is `caller`. */
static struct stack stack_of(size_t count, uint64_t caller, uint32_t digest)
{
	struct stack stack = { .end = count == DEPTH ? LOG_STACK_WHOLE : LOG_STACK_CUT };

	for (size_t i = 0; i < count; i++) {
		uint64_t address = i == DEPTH - 2 ? caller : 1 + i;

		assert_ok(
			ARRAY_PUSH(&stack, (struct frame){ NULL, address, address, 0x1000 + 64 * i,
							   0, digest, i ? LOG_FRAME_RETURN : 0 }));
	}
	return stack;
}

static bool answer(void *context, const struct frame *frames, size_t count)
{
	return *(bool *)context;
}

/* The caller that the stack ends up with, or 0 if it stays cut. */
static uint64_t offer(struct stack_memory *memory, struct stack stack, uint64_t time_ms,
		      bool is_confirmed)
{
	bool was_joined;

	assert_ok(stack_join(memory, &stack, 0, time_ms * NS_PER_MS, answer, &is_confirmed,
			     &was_joined));

	uint64_t caller = stack.end == LOG_STACK_WHOLE ? stack.items[DEPTH - 2].address : 0;

	assert_int_equal(stack.count == DEPTH, stack.end == LOG_STACK_WHOLE);
	free(stack.items);
	return caller;
}

static void overlap_with_a_recent_stack_completes_a_cut_one(void **state)
{
	SCOPED(stack_memory) memory = { 0 };

	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 0, true), 0);
	offer(&memory, stack_of(DEPTH, CALLER_A, 1), 1, false);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 2, false), CALLER_A);
}

static void short_overlap_or_other_registers_prove_nothing(void **state)
{
	SCOPED(stack_memory) memory = { 0 };

	offer(&memory, stack_of(DEPTH, CALLER_A, 1), 0, true);
	assert_int_equal(offer(&memory, stack_of(3, CALLER_A, 1), 1, true), 0);
	offer(&memory, stack_of(DEPTH, CALLER_A, 1), 2, true);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 2), 3, true), 0);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 4, true), 0);
}

static void old_frames_must_be_confirmed(void **state)
{
	SCOPED(stack_memory) memory = { 0 };

	offer(&memory, stack_of(DEPTH, CALLER_A, 1), 0, true);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 100, true), CALLER_A);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 200, false), 0);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 201, true), 0);
}

static void callers_seen_to_share_an_overlap_are_never_chosen_between(void **state)
{
	SCOPED(stack_memory) memory = { 0 };

	offer(&memory, stack_of(DEPTH, CALLER_A, 1), 0, true);
	offer(&memory, stack_of(DEPTH, CALLER_B, 1), 1, true);
	assert_int_equal(offer(&memory, stack_of(COPIED, CALLER_A, 1), 2, true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlap_with_a_recent_stack_completes_a_cut_one),
		cmocka_unit_test(short_overlap_or_other_registers_prove_nothing),
		cmocka_unit_test(old_frames_must_be_confirmed),
		cmocka_unit_test(callers_seen_to_share_an_overlap_are_never_chosen_between),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
