#include "support/unit.h"

#include "base/text.h"

static void controls_and_invalid_bytes_are_escaped(void **state)
{
	AUTO_FREE char *shown = text_escape("a;\033[1m\n\xff\xc2\x9b\xc3\xa9", ";");
	AUTO_FREE char *valid = text_valid_utf8("a\n\xff");

	assert_string_equal(shown, "a\\x3b\\x1b[1m\\x0a\\xff\\xc2\\x9b\xc3\xa9");
	assert_string_equal(valid, "a\n\\xff");
}

static void fitting_never_splits_a_wide_character(void **state)
{
	char line[32] = { 0 };
	FILE *stream = fmemopen(line, sizeof(line), "w");

	text_write_fitted(stream, "a日本", 4);
	fclose(stream);
	assert_string_equal(line, "a日 ");
	assert_int_equal(text_columns("a日本"), 5);
}

static void numbers_read_easily(void **state)
{
	assert_string_equal(text_count(1234567).text, "1,234,567");
	assert_string_equal(text_size(1536).text, "1.5 KiB");
	assert_string_equal(text_duration(2500000).text, "2.50 ms");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(controls_and_invalid_bytes_are_escaped),
		cmocka_unit_test(fitting_never_splits_a_wide_character),
		cmocka_unit_test(numbers_read_easily),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
