/* cfi_visit_spans against cfi_find, on the tables of real programs. */
#include <dlfcn.h>
#include <fcntl.h>

#include "support/unit.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"

enum {
	STEP_BYTES = 4093 /* so that functions and rules straddle the ends of the visits */
};

struct span_check {
	struct cfi *cfi;
	uint64_t checked_end;
	size_t count;
};

static const struct unwind_rule *rule_at(struct span_check *check, uint64_t address)
{
	const struct unwind_rule *rule;

	assert_null(cfi_find(check->cfi, address, &rule));
	return rule;
}

static void assert_same_location(struct location found, const struct location *visited)
{
	found.number = 0;
	assert_memory_equal(&found, visited, sizeof(found));
}

static struct error *check_span(void *context, const struct cfi_span *span)
{
	struct span_check *check = context;

	assert_true(check->checked_end <= span->start && span->start < span->end);
	if (check->count && check->checked_end < span->start)
		assert_null(rule_at(check, check->checked_end));
	for (size_t is_last = 0; is_last < 2; is_last++) {
		const struct unwind_rule *rule =
			rule_at(check, is_last ? span->end - 1 : span->start);

		assert_non_null(rule);

		const struct location *fp = rule_find_saved(rule, arch_native()->fp);

		assert_same_location(rule->cfa, span->cfa);
		assert_same_location(rule->return_address, span->return_address);
		assert_same_location(fp ? *fp : (struct location){ 0 }, span->saved);
		assert_int_equal(!!(rule->flags & RULE_SIGNAL_FRAME), span->is_signal);
		if (is_last)
			assert_int_equal(!!(rule->flags & RULE_ENDS_FUNCTION), span->ends_function);
	}
	check->checked_end = span->end;
	check->count++;
	return NULL;
}

static void spans_of_libc_have_the_rules_of_their_addresses(void **state)
{
	AUTO(elf_file) *file = NULL;
	AUTO(cfi) *cfi = NULL;
	Dl_info library = { "" };

	if (!arch_native() || !dladdr(stdin, &library))
		skip();
	assert_null(elf_file_open(open(library.dli_fname, O_RDONLY | O_CLOEXEC), &file));
	assert_null(cfi_create(file, &cfi));

	struct span_check check = { cfi };

	for (uint64_t start = 0; start < 4 << 20; start += STEP_BYTES)
		assert_null(cfi_visit_spans(cfi, start, start + STEP_BYTES, arch_native()->fp,
					    check_span, &check));
	assert_true(check.count > 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_of_libc_have_the_rules_of_their_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
