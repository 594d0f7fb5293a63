/* Made-up code and stacks, for what a real run on this machine would reach only by luck. */
#include "support/unit.h"

#include "made_up_code.h"

enum {
	LEAF = 0x1000,
	ROOT = 0x2000,
	CODE_END = 0x3000,
	STACK = 0x7000
};

/* arm64. LEAF signs its return address and pushes a frame record; ROOT has no caller. */
// clang-format off
static const uint8_t debug_frame[] = {
	12, 0, 0, 0,  0xff, 0xff, 0xff, 0xff,  1, 0, 4, 0x78, 30,  0x0c, 31, 0,
	32, 0, 0, 0,  0, 0, 0, 0,  0, 0x10, 0, 0, 0, 0, 0, 0,  0, 1, 0, 0, 0, 0, 0, 0,
	0x41, 0x2d,  0x41, 0x0e, 16, 0x9d, 2, 0x9e, 1,  0, 0, 0,
	24, 0, 0, 0,  0, 0, 0, 0,  0, 0x20, 0, 0, 0, 0, 0, 0,  0, 1, 0, 0, 0, 0, 0, 0,
	0x07, 30, 0, 0,
};
// clang-format on

static void check_walk(uint64_t pc, uint64_t link, const uint64_t *words, size_t count,
		       enum log_stack_end end, size_t depth)
{
	AUTO(cfi) *cfi = NULL;
	AUTO_ARRAY struct stack stack = { 0 };
	struct registers registers = { .pc = pc };
	struct elf_span none = { 0 };

	assert_ok(cfi_from_spans(none, none,
				 (struct elf_span){ (uint8_t *)debug_frame, sizeof(debug_frame) },
				 &cfi));
	register_set(&registers, arch_arm64.sp, STACK);
	register_set(&registers, arch_arm64.link, link);
	assert_ok(made_up_unwind(
		&(struct made_up_code){
			.start = LEAF, .end = CODE_END, .cfi = cfi, .kind = CODE_FILE },
		&arch_arm64, &registers,
		&(struct stack_copy){ STACK, (const uint8_t *)words, count * 8 }, &stack));
	assert_int_equal(stack.end, end);
	require(stack.count == depth);
	if (end == LOG_STACK_WHOLE)
		assert_int_equal(stack.items[depth - 1].address, ROOT + 8);
}

static void signatures_are_stripped_for_every_size_of_address_space(void **state)
{
	static const uint64_t signatures[] = { 0, 0x0055000000000000, 0x0055ab8000000000 };

	for (size_t i = 0; i < COUNT_OF(signatures); i++) {
		uint64_t signed_return = (ROOT + 8) | signatures[i];

		check_walk(LEAF + 4, signed_return, NULL, 0, LOG_STACK_WHOLE, 2);
		check_walk(LEAF + 8, 0, (uint64_t[]){ 0, signed_return }, 2, LOG_STACK_WHOLE, 2);
	}
}

static void walk_says_why_it_ended(void **state)
{
	check_walk(LEAF + 8, 0, (uint64_t[]){ 0, LEAF + 16 }, 2, LOG_STACK_CUT, 2);
	check_walk(LEAF + 8, 0, (uint64_t[]){ 1, CODE_END + 8 }, 2, LOG_STACK_NO_RULE, 1);
	/* A caller that claims not to have saved its link register would be its own caller. */
	check_walk(LEAF, LEAF + 4, NULL, 0, LOG_STACK_NO_RULE, 2);
}

static uint64_t evaluate(const uint8_t *bytes, size_t size, uint64_t pc, enum evaluation expected)
{
	struct registers registers = { .pc = pc };
	uint64_t value;

	register_set(&registers, arch_x86_64.sp, STACK);
	assert_int_equal(expression_evaluate(
				 &(struct location){ .expression = bytes, .expression_size = size },
				 &registers, &(struct stack_copy){ 0 }, NULL, &value),
			 expected);
	return value;
}

static void expressions_compute_and_cannot_run_away(void **state)
{
	/* The rule of a lazy PLT: the frame is eight bytes larger from byte 11 of each stub. */
	static const uint8_t stub[] = {
		0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	};
	static const uint8_t loop[] = { 0x2f, 0xfd, 0xff };
	static const uint8_t off_stack[] = { 0x77, 0, 0x06 };

	assert_int_equal(evaluate(stub, sizeof(stub), 0x100a, EVALUATED), STACK + 8);
	assert_int_equal(evaluate(stub, sizeof(stub), 0x100b, EVALUATED), STACK + 16);
	evaluate(loop, sizeof(loop), 0, EVALUATION_FAILED);
	evaluate(off_stack, sizeof(off_stack), 0, EVALUATION_OFF_STACK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_are_stripped_for_every_size_of_address_space),
		cmocka_unit_test(walk_says_why_it_ended),
		cmocka_unit_test(expressions_compute_and_cannot_run_away),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
