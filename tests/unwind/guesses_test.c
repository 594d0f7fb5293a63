/* What becomes of stacks in code that has no table, where old words and frame pointers mislead. */
#include "support/unit.h"

#include "made_up_code.h"

enum {
	TEXT = 0x1000,
	STACK = 0x7000,

	/* Return addresses, and then functions, in x86_text. */
	IN_ROOT = TEXT + 0x02,
	AFTER_INDIRECT = TEXT + 0x05,
	AFTER_OTHER = TEXT + 0x0c,
	AFTER_SPIN = TEXT + 0x13,
	AFTER_WRAPPER = TEXT + 0x1a,
	AFTER_STUB = TEXT + 0x21,
	SPIN = TEXT + 0x2c,
};

// clang-format off
static const uint8_t x86_text[] = {
	0xff, 0xd0, 0xf4,                   /* 00: call *%rax; hlt */
	0xff, 0xd0, 0x58, 0xc3,             /* 03: call *%rax; pop %rax; ret */
	0xe8, 0x17, 0, 0, 0, 0x58, 0xc3,    /* 07: call other; pop %rax; ret */
	0xe8, 0x19, 0, 0, 0, 0x58, 0xc3,    /* 0e: call spin; ... */
	0xe8, 0x0a, 0, 0, 0, 0x58, 0xc3,    /* 15: call wrapper; ... */
	0xe8, 0x05, 0, 0, 0, 0x58, 0xc3,    /* 1c: call stub; ... */
	0xc3,                               /* 23: other: ret */
	0xeb, 0x06,                         /* 24: wrapper: jmp spin */
	0xff, 0x25, 0, 0, 0, 0,             /* 26: stub: jmp *0(%rip) */
	0xeb, 0xfe,                         /* 2c: spin: jmp spin */
};

static const uint32_t arm64_text[] = {
	0x94000002, 0xd4200000, /* 00: bl outer; brk */
	0xa9bf7bfd, 0x910003fd, /* 08: outer: stp x29, x30, [sp, #-16]!; mov x29, sp */
	0x94000003,             /* 10: bl middle */
	0xa8c17bfd, 0xd65f03c0, /* 14: ldp x29, x30, [sp], #16; ret */
	0xf81e0ffe,             /* 1c: middle: str x30, [sp, #-32]! */
	0x94000003,             /* 20: bl leaf */
	0xf84207fe, 0xd65f03c0, /* 24: ldr x30, [sp], #32; ret */
	0xd503201f, 0xd65f03c0, /* 2c: leaf: nop; ret */
};
// clang-format on

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((const uint64_t[]){ __VA_ARGS__ }))

static struct made_up_code x86_code(enum code_kind kind)
{
	return (struct made_up_code){ .start = TEXT,
				      .end = TEXT + sizeof(x86_text),
				      .text = cursor_over(x86_text, sizeof(x86_text)),
				      .kind = kind,
				      .root = IN_ROOT };
}

/* Walks from SPIN, and expects these callers. */
static void check_walk(enum code_kind kind, uint64_t fp, const uint64_t *words, size_t word_count,
		       enum log_stack_end end, const uint64_t *callers, size_t caller_count)
{
	struct made_up_code code = x86_code(kind);
	struct stack_copy copy = { STACK, (const uint8_t *)words, word_count * 8 };
	AUTO_ARRAY struct stack stack = { 0 };
	struct registers registers = { .pc = SPIN };

	register_set(&registers, arch_x86_64.sp, STACK);
	register_set(&registers, arch_x86_64.fp, fp);
	assert_ok(made_up_unwind(&code, &arch_x86_64, &registers, &copy, &stack));
	assert_int_equal(stack.end, end);
	require(stack.count == 1 + caller_count);
	for (size_t i = 0; i < caller_count; i++)
		assert_int_equal(stack.items[1 + i].address, callers[i]);
	if (caller_count)
		assert_int_equal(!!(stack.items[1].flags & LOG_FRAME_GUESS),
				 end == LOG_STACK_GUESSED);
}

static void guess_that_leads_to_the_root_is_kept_and_marked(void **state)
{
	check_walk(CODE_FILE, 1, WORDS(AFTER_INDIRECT, 7, IN_ROOT), LOG_STACK_GUESSED,
		   WORDS(AFTER_INDIRECT, IN_ROOT));
}

static void guess_that_leads_nowhere_is_dropped(void **state)
{
	check_walk(CODE_FILE, 1, WORDS(AFTER_INDIRECT, 7, 8, 9), LOG_STACK_NO_RULE, NULL, 0);
}

static void return_address_of_another_function_is_passed_over(void **state)
{
	check_walk(CODE_FILE, 1, WORDS(AFTER_OTHER, 7, IN_ROOT), LOG_STACK_GUESSED, WORDS(IN_ROOT));
}

static void direct_call_that_leads_here_is_proof(void **state)
{
	check_walk(CODE_FILE, 1, WORDS(AFTER_SPIN, 7, IN_ROOT), LOG_STACK_WHOLE,
		   WORDS(AFTER_SPIN, IN_ROOT));
	check_walk(CODE_FILE, 1, WORDS(AFTER_WRAPPER, 7, IN_ROOT), LOG_STACK_WHOLE,
		   WORDS(AFTER_WRAPPER, IN_ROOT));
}

static void frame_record_counts_only_if_no_return_address_lies_below_it(void **state)
{
	check_walk(CODE_GENERATED, STACK + 8, WORDS(7, 0, IN_ROOT), LOG_STACK_WHOLE,
		   WORDS(IN_ROOT));
	check_walk(CODE_GENERATED, STACK + 8, WORDS(AFTER_INDIRECT, 0, IN_ROOT), LOG_STACK_GUESSED,
		   WORDS(AFTER_INDIRECT, IN_ROOT));
}

static void generated_code_gets_no_caller_from_a_scan(void **state)
{
	check_walk(CODE_GENERATED, 1, WORDS(5, 6, AFTER_INDIRECT, 7, IN_ROOT), LOG_STACK_NO_RULE,
		   NULL, 0);
}

static void calls_are_checked_through_jumps(void **state)
{
	struct made_up_code code = x86_code(CODE_FILE);

	code.source = (struct code_source){ &arch_x86_64, made_up_locate, made_up_read,
					    made_up_find_function };
	assert_int_equal(call_check(&code.source, AFTER_SPIN, SPIN, false), CALL_CONFIRMED);
	assert_int_equal(call_check(&code.source, AFTER_WRAPPER, SPIN, false), CALL_CONFIRMED);
	assert_int_equal(call_check(&code.source, AFTER_STUB, SPIN, false), CALL_POSSIBLE);
	assert_int_equal(call_check(&code.source, AFTER_INDIRECT, SPIN, false), CALL_POSSIBLE);
	assert_int_equal(call_check(&code.source, AFTER_OTHER, SPIN, false), CALL_IMPOSSIBLE);
	assert_int_equal(call_check(&code.source, AFTER_SPIN + 1, SPIN, false), CALL_IMPOSSIBLE);
}

/* The frame pointer is still outer's, and following it would leave out both middle and outer. */
static void arm64_frame_pointer_of_an_outer_function_is_not_followed(void **state)
{
	static const uint64_t words[] = { TEXT + 0x14, 0, 0, 0, 0, TEXT + 4 };
	static const uint64_t truth[] = { TEXT + 0x2c, TEXT + 0x24, TEXT + 0x14, TEXT + 4 };
	struct made_up_code code = { .start = TEXT,
				     .end = TEXT + sizeof(arm64_text),
				     .text = cursor_over(arm64_text, sizeof(arm64_text)),
				     .kind = CODE_FILE,
				     .root = TEXT + 4 };
	struct stack_copy copy = { STACK, (const uint8_t *)words, sizeof(words) };
	AUTO_ARRAY struct stack stack = { 0 };
	struct registers registers = { .pc = truth[0] };

	register_set(&registers, arch_arm64.sp, STACK);
	register_set(&registers, arch_arm64.fp, STACK + 32);
	register_set(&registers, arch_arm64.link, truth[1]);
	assert_ok(made_up_unwind(&code, &arch_arm64, &registers, &copy, &stack));
	assert_int_equal(stack.end, LOG_STACK_WHOLE);
	require(stack.count == COUNT_OF(truth));
	for (size_t i = 0; i < COUNT_OF(truth); i++)
		assert_int_equal(stack.items[i].address, truth[i]);

	/* With no code to read there is no proof. */
	code.text = cursor_over(NULL, 0);
	stack.count = 0;
	assert_ok(made_up_unwind(&code, &arch_arm64, &registers, &copy, &stack));
	assert_int_equal(stack.end, LOG_STACK_GUESSED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(guess_that_leads_to_the_root_is_kept_and_marked),
		cmocka_unit_test(guess_that_leads_nowhere_is_dropped),
		cmocka_unit_test(return_address_of_another_function_is_passed_over),
		cmocka_unit_test(direct_call_that_leads_here_is_proof),
		cmocka_unit_test(frame_record_counts_only_if_no_return_address_lies_below_it),
		cmocka_unit_test(generated_code_gets_no_caller_from_a_scan),
		cmocka_unit_test(calls_are_checked_through_jumps),
		cmocka_unit_test(arm64_frame_pointer_of_an_outer_function_is_not_followed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
