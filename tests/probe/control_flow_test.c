#include "probe/control_flow.h"

#include "../support/unit.h"

enum {
	BASE = 0x1000
};

#define ANALYSE(flow, code)                                                                        \
	assert_ok(control_flow_analyse(cursor_over(code, sizeof(code) - 1), BASE, flow))

static void assert_exits(const struct control_flow *flow, const char *expected)
{
	static const char *const kinds[] = { "return", "jump", "branch", "indirect" };
	char found[256] = "";

	ARRAY_EACH(exit_point, &flow->exits)
		snprintf(found + strlen(found), sizeof(found) - strlen(found), "%s@%d ",
			 kinds[exit_point->kind], (int)(exit_point->address - BASE));
	assert_string_equal(found, expected);
}

static void a_return_byte_inside_an_instruction_is_no_return(void **state)
{
	SCOPED(control_flow) flow = { 0 };

	ANALYSE(&flow, "\xb8\xc3\xc3\xc3\xc3\xc3"); /* mov $0xc3c3c3c3, %eax; ret */
	assert_exits(&flow, "return@5 ");
	assert_true(flow.has_simple_stack);
}

static void avx_512_is_stepped_over_and_never_probed(void **state)
{
	SCOPED(control_flow) flow = { 0 };

	/* vpcmpb $0xc3, (%rdi), %ymm16, %k0; kmovd %k0, %eax; ret */
	ANALYSE(&flow, "\x62\xf3\x7d\x20\x3f\x07\xc3\xc5\xfb\x93\xc0\xc3");
	assert_exits(&flow, "return@11 ");
	assert_int_equal(flow.entry, BASE + 11);
}

static void the_cases_of_a_switch_are_found_and_its_jump_is_no_exit(void **state)
{
	SCOPED(control_flow) flow = { 0 };

	ANALYSE(&flow, "\x48\x01\xd0\xff\xe0\xc3\x90\xc3"); /* add; jmp *%rax; ret; nop; ret */
	assert_exits(&flow, "return@5 return@7 ");
	assert_false(flow.has_simple_stack);
}

static void data_among_the_code_is_never_probed(void **state)
{
	SCOPED(control_flow) named = { 0 };
	SCOPED(control_flow) invalid = { 0 };

	ANALYSE(&named, "\x48\x8d\x05\x01\x00\x00\x00\xc3\xc3\xc3"); /* lea 1(%rip); ret; data */
	assert_exits(&named, "return@7 ");
	ANALYSE(&invalid, "\xff\xd0\xc3\xc3\x06"); /* call *%rax; ret; data */
	assert_exits(&invalid, "return@2 ");
}

static void an_indirect_jump_is_an_exit_only_without_a_frame(void **state)
{
	SCOPED(control_flow) inside = { 0 };
	SCOPED(control_flow) after = { 0 };

	ANALYSE(&inside, "\x53\xff\xe0"); /* push; jmp *%rax */
	assert_exits(&inside, "");
	ANALYSE(&after, "\x53\x5b\xff\xe0"); /* push; pop; jmp *%rax */
	assert_exits(&after, "indirect@2 ");
}

static void an_entry_moves_to_a_push_but_not_into_a_loop(void **state)
{
	SCOPED(control_flow) straight = { 0 };
	SCOPED(control_flow) looping = { 0 };

	ANALYSE(&straight, "\xf3\x0f\x1e\xfa\x53\x5b\xc3"); /* endbr64; push; pop; ret */
	assert_int_equal(straight.entry, BASE);
	assert_int_equal(straight.cheap_entry, BASE + 4);
	ANALYSE(&looping, "\x90\x53\x5b\x75\xfc\xc3"); /* nop; 1: push; pop; jne 1b; ret */
	assert_int_equal(looping.cheap_entry, BASE);
}

static void an_entry_steps_over_what_the_kernel_refuses(void **state)
{
	SCOPED(control_flow) flow = { 0 };

	ANALYSE(&flow, "\xf0\xff\x07\xc3"); /* lock incl (%rdi); ret */
	assert_int_equal(flow.entry, BASE + 3);
}

static void what_touches_its_return_address_or_its_stack_is_not_simple(void **state)
{
	static const char *const codes[] = {
		"\x48\x8b\x04\x24\xc3",			    /* mov (%rsp), %rax */
		"\x53\x48\x8b\x44\x24\x08\x5b\xc3",	    /* push; mov 8(%rsp), %rax; pop */
		"\x55\x48\x89\xe5\x48\x8b\x45\x08\x5d\xc3", /* by exit_point of the frame pointer */
		"\x58\x50\xc3",				    /* pop; push */
		"\x57\xc3",				    /* push %rdi; ret */
		"\x48\x89\xfc\xc3",			    /* mov %rdi, %rsp */
		"\x0f\x05\xc3",				    /* syscall */
		"\x53\xeb\x10",				    /* push; jmp away */
		"\xff\xd0\xc3",				    /* call *%rax */
		"\x90",					    /* runs off its end */
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++) {
		SCOPED(control_flow) flow = { 0 };

		assert_ok(
			control_flow_analyse(cursor_over(codes[i], strlen(codes[i])), BASE, &flow));
		assert_false(flow.has_simple_stack);
	}
}

static void random_bytes_give_places_inside_them(void **state)
{
	uint64_t seed = 7;

	for (int round = 0; round < 5000; round++) {
		uint8_t code[64];
		size_t size = random_below(&seed, sizeof(code));
		SCOPED(control_flow) flow = { 0 };

		for (size_t i = 0; i < size; i++)
			code[i] = random_next(&seed);
		assert_ok(control_flow_analyse(cursor_over(code, size), BASE, &flow));
		assert_true(!flow.entry || flow.cheap_entry - BASE < size);
		ARRAY_EACH(exit_point, &flow.exits)
			assert_true(exit_point->address - BASE < size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_return_byte_inside_an_instruction_is_no_return),
		cmocka_unit_test(avx_512_is_stepped_over_and_never_probed),
		cmocka_unit_test(the_cases_of_a_switch_are_found_and_its_jump_is_no_exit),
		cmocka_unit_test(data_among_the_code_is_never_probed),
		cmocka_unit_test(an_indirect_jump_is_an_exit_only_without_a_frame),
		cmocka_unit_test(an_entry_moves_to_a_push_but_not_into_a_loop),
		cmocka_unit_test(an_entry_steps_over_what_the_kernel_refuses),
		cmocka_unit_test(what_touches_its_return_address_or_its_stack_is_not_simple),
		cmocka_unit_test(random_bytes_give_places_inside_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
