/* Functions for ARM, Thumb, RISC-V and i386, with the frame that each instruction finds. */
#include "support/unit.h"

#include "made_up_code.h"
#include "unwind/arm.h"
#include "unwind/derive.h"

enum {
	TEXT = 0x10000,
	IN_LINK = 1, /* in place of the return address's offset from the CFA */
};

struct expected_frame {
	unsigned at;
	unsigned base;
	int cfa;
	int return_address;
};

static struct made_up_code code_of(const struct arch *arch, const void *bytes, size_t size)
{
	return (struct made_up_code){ { arch, made_up_locate, made_up_read, made_up_find_function },
				      TEXT,
				      TEXT + size,
				      cursor_over(bytes, size) };
}

static void check(struct made_up_code code, uint64_t text, const struct expected_frame *frames,
		  size_t count)
{
	for (const struct expected_frame *frame = frames; frame < frames + count; frame++) {
		struct unwind_rule rule;

		assert_true(derive_rule(&code.source, text + frame->at, false, false, &rule));
		assert_int_equal(rule.cfa.base, frame->base);
		assert_int_equal(rule.cfa.offset, frame->cfa);
		assert_int_equal(rule.return_address.kind == LOCATION_IS_REGISTER
					 ? IN_LINK
					 : rule.return_address.offset,
				 frame->return_address);
	}
}

#define CHECK(arch, text, bytes, ...)                                                              \
	check(code_of(&(arch), bytes, sizeof(bytes)), text,                                        \
	      (struct expected_frame[]){ __VA_ARGS__ },                                            \
	      COUNT_OF(((struct expected_frame[]){ __VA_ARGS__ })))

/* push {r4, r5, lr}; vpush {d8}; sub.w sp, #1024; blx r3; add.w sp, #1024; vpop {d8}; pop */
static const uint16_t thumb_frame[] = { 0xb530, 0xed2d, 0x8b02, 0xf5ad, 0x6d80, 0x4798,
					0xf50d, 0x6d80, 0xecbd, 0x8b02, 0xbd30 };
/* push {fp, lr}; add fp, sp, #4; sub sp, r0; blx r3; sub sp, fp, #4; pop {fp, pc} */
static const uint32_t arm_frame[] = { 0xe92d4800, 0xe28db004, 0xe04dd000,
				      0xe12fff33, 0xe24bd004, 0xe8bd8800 };

static void thumb_frames_are_known_in_prologue_and_epilogue(void **state)
{
	CHECK(arch_arm, TEXT | THUMB_CODE, thumb_frame, { 0, ARM_SP, 0, IN_LINK },
	      { 2, ARM_SP, 12, -4 }, { 6, ARM_SP, 20, -4 }, { 10, ARM_SP, 1044, -4 },
	      { 16, ARM_SP, 20, -4 }, { 20, ARM_SP, 12, -4 });
}

static void rule_at_calls_is_taken_only_in_the_body(void **state)
{
	struct made_up_code code = code_of(&arch_arm, thumb_frame, sizeof(thumb_frame));
	static const unsigned outside[] = { 0, 2, 6, 16, 20 };

	assert_true(derive_is_in_body(&code.source, (TEXT + 10) | THUMB_CODE, ARM_SP));
	for (size_t i = 0; i < COUNT_OF(outside); i++)
		assert_false(
			derive_is_in_body(&code.source, (TEXT + outside[i]) | THUMB_CODE, ARM_SP));
}

static void arm_frame_pointers_and_conditional_returns_are_followed(void **state)
{
	/* push {r4, lr}; 1: cmp r0, #0; popeq {r4, lr}; bxeq ip; blx r3; b 1b */
	static const uint32_t conditional[] = { 0xe92d4010, 0xe3500000, 0x08bd4010,
						0x012fff1c, 0xe12fff33, 0xeafffffa };

	CHECK(arch_arm, TEXT, arm_frame, { 0, ARM_SP, 0, IN_LINK }, { 4, ARM_SP, 8, -4 },
	      { 12, ARM_FP, 4, -4 }, { 20, ARM_SP, 8, -4 });
	CHECK(arch_arm, TEXT, conditional, { 0, ARM_SP, 0, IN_LINK }, { 4, ARM_SP, 8, -4 },
	      { 16, ARM_SP, 8, -4 });
}

static void thumb_code_is_told_from_arm_code_beside_it(void **state)
{
	uint8_t bytes[2 * sizeof(arm_frame) + sizeof(thumb_frame) + 2] = { 0 };
	struct made_up_code code = code_of(&arch_arm, bytes, sizeof(bytes));
	size_t last = sizeof(bytes) - sizeof(arm_frame);
	struct code_window window;

	memcpy(mempcpy(bytes, arm_frame, sizeof(arm_frame)), thumb_frame, sizeof(thumb_frame));
	memcpy(bytes + last, arm_frame, sizeof(arm_frame));
	for (size_t at = 0; at < sizeof(bytes); at += 4) {
		assert_true(code_read_window(&code.source, TEXT + at, &window));
		assert_int_equal(arm_is_thumb_code(&window), at >= sizeof(arm_frame) && at < last);
	}
}

static void riscv_frame_may_be_sized_through_a_register(void **state)
{
	/* addi sp, -32; sd ra, 24(sp); lui t0, -1; add sp, t0; jalr a5; and back; ret */
	static const uint16_t large[] = { 0x1101, 0xec06, 0x72fd, 0x9116, 0x9782,
					  0x6285, 0x9116, 0x60e2, 0x6105, 0x8082 };

	CHECK(arch_riscv64, TEXT, large, { 0, 2, 0, IN_LINK }, { 2, 2, 32, IN_LINK },
	      { 4, 2, 32, -8 }, { 8, 2, 4128, -8 }, { 16, 2, 32, IN_LINK });
}

static void i386_call_that_leaves_its_arguments_is_not_followed_first(void **state)
{
	/* push %ebx; je 1f; push $1; call abort; 1: inc %eax; jmp 2f; 2: pop %ebx; ret */
	static const uint8_t aborts[] = { 0x53, 0x74, 7,    0x6a, 1, 0xe8, 0,	1,
					  0,	0,    0x40, 0xeb, 0, 0x5b, 0xc3 };

	CHECK(arch_i386, TEXT, aborts, { 0, 4, 4, -4 }, { 1, 4, 8, -4 }, { 14, 4, 4, -4 });
}

static void jump_through_a_slot_proves_nothing_without_an_epilogue(void **state)
{
	/* pop %rbx; inc %eax; jmp *0(%rip) */
	static const uint8_t bytes[] = { 0x5b, 0xff, 0xc0, 0xff, 0x25, 0, 0, 0, 0 };
	struct made_up_code code = code_of(&arch_x86_64, bytes, sizeof(bytes));
	struct unwind_rule rule;

	for (unsigned at = 0; at < 2; at++) {
		assert_true(derive_rule(&code.source, TEXT + at, false, false, &rule));
		assert_int_equal(rule.flags & RULE_UNCERTAIN, at ? RULE_UNCERTAIN : 0);
	}
}

static void machines_are_found_by_the_names_in_perf_data(void **state)
{
	assert_ptr_equal(arch_find("armv7l"), &arch_arm);
	assert_ptr_equal(arch_find("i686"), &arch_i386);
	assert_ptr_equal(arch_of_process(arch_find("aarch64"), 4), &arch_arm);
	assert_ptr_equal(arch_of_process(arch_find("riscv64"), 8), &arch_riscv64);
	assert_null(arch_of_process(&arch_riscv64, 4));
	assert_null(arch_find("armv7b"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(thumb_frames_are_known_in_prologue_and_epilogue),
		cmocka_unit_test(rule_at_calls_is_taken_only_in_the_body),
		cmocka_unit_test(arm_frame_pointers_and_conditional_returns_are_followed),
		cmocka_unit_test(thumb_code_is_told_from_arm_code_beside_it),
		cmocka_unit_test(riscv_frame_may_be_sized_through_a_register),
		cmocka_unit_test(i386_call_that_leaves_its_arguments_is_not_followed_first),
		cmocka_unit_test(machines_are_found_by_the_names_in_perf_data),
		cmocka_unit_test(jump_through_a_slot_proves_nothing_without_an_epilogue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
