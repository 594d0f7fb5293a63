/* A made-up heap of V8, whose collector moves a script's strings while they are read. */
#include "runtime/v8/scripts.h"

#include "../support/unit.h"
#include "runtime/v8/strings.h"

enum slot {
	META_MAP,
	SCRIPT_MAP,
	STRING_MAP,
	ODDBALL_MAP,
	UNDEFINED,
	SCRIPT,
	NAME,
	SOURCE,
	NEW_PLACE,
	SLOT_COUNT,
};

enum {
	HEAP_START = 1 << 20,
	SLOT_WORDS = 16,
	TYPE_ONE_BYTE_STRING = 8,
	TYPE_ODDBALL = 131,
	TYPE_MAP = 200,
	TYPE_SCRIPT = 201,
	/* In words. */
	NAME_FIELD = 1,
	SOURCE_FIELD = 2,
};

static const struct v8_layout layout = {
	.type_map = TYPE_MAP,
	.type_script = TYPE_SCRIPT,
	.map_type = 8,
	.string_length = 8,
	.string_chars = 16,
	.script_name = NAME_FIELD * V8_WORD_BYTES,
	.script_source = SOURCE_FIELD * V8_WORD_BYTES,
	.script_line_offset = 24,
	.script_id = 32,
};

static uint64_t words[SLOT_COUNT][SLOT_WORDS];
static void (*before_read)(uint64_t address);

static uint64_t pointer_to(enum slot slot)
{
	return HEAP_START + slot * sizeof(words[0]) + V8_POINTER_TAG;
}

static size_t read_heap(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	(void)memory;
	if (before_read)
		before_read(address);
	if (address < HEAP_START || address - HEAP_START + size > sizeof(words))
		return 0;
	memcpy(bytes, (char *)words + (address - HEAP_START), size);
	return size;
}

static void put(enum slot slot, enum slot map, uint32_t number)
{
	words[slot][0] = pointer_to(map);
	words[slot][1] = number;
}

static void put_string(enum slot slot, const char *text)
{
	put(slot, STRING_MAP, (uint32_t)strlen(text));
	memcpy(&words[slot][2], text, strlen(text) + 1);
}

static void begin_move(enum slot slot)
{
	memcpy(words[NEW_PLACE], words[slot], sizeof(words[0]));
	words[slot][0] = pointer_to(NEW_PLACE) - V8_POINTER_TAG;
}

static void end_move(int field)
{
	words[SCRIPT][field] = pointer_to(NEW_PLACE);
}

static struct runtime_context context;
static struct runtime_process process = { .context = &context, .memory = { read_heap } };
static struct v8_heap heap;
static struct v8_scripts scripts;

static int set_up(void **state)
{
	(void)state;
	memset(words, 0, sizeof(words));
	put(META_MAP, META_MAP, TYPE_MAP);
	put(SCRIPT_MAP, META_MAP, TYPE_SCRIPT);
	put(STRING_MAP, META_MAP, TYPE_ONE_BYTE_STRING);
	put(ODDBALL_MAP, META_MAP, TYPE_ODDBALL);
	put(UNDEFINED, ODDBALL_MAP, 0);
	put(SCRIPT, SCRIPT_MAP, 0);
	put_string(NAME, "/app.js");
	put_string(SOURCE, "one\ntwo\nthree");
	words[SCRIPT][NAME_FIELD] = pointer_to(NAME);
	words[SCRIPT][SOURCE_FIELD] = pointer_to(SOURCE);
	heap = (struct v8_heap){ &process, layout };
	before_read = NULL;
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	TABLE_RELEASE(&scripts);
	v8_heap_forget(&heap);
	return 0;
}

static struct v8_script *find(void)
{
	return v8_script_find(&heap, &scripts, pointer_to(SCRIPT));
}

static void assert_found(const char *file, uint32_t last_line)
{
	const struct v8_script *script = find();

	assert_non_null(script);
	assert_string_equal(script->file, file);
	assert_int_equal(v8_script_line(script, sizeof("one\ntwo\n")), last_line);
}

static void script_whose_source_is_moving_gets_its_lines_later(void **state)
{
	(void)state;
	begin_move(SOURCE);
	assert_null(find());
	end_move(SOURCE_FIELD);
	assert_found("/app.js", 3);
}

static void script_whose_name_is_moving_gets_its_file_later(void **state)
{
	(void)state;
	begin_move(NAME);
	assert_null(find());
	end_move(NAME_FIELD);
	assert_found("/app.js", 3);
}

static void reuse_place_of_source(uint64_t address)
{
	if (address != pointer_to(SOURCE) - V8_POINTER_TAG + layout.string_chars)
		return;
	begin_move(SOURCE);
	end_move(SOURCE_FIELD);
	put_string(SOURCE, "\n\n\n\n\n\n\n\n\n\n\n\n\n");
}

static void string_that_took_the_place_of_the_source_lends_no_lines(void **state)
{
	(void)state;
	before_read = reuse_place_of_source;
	assert_null(find());
	assert_found("/app.js", 3);
}

static void script_may_lack_a_name_and_a_source(void **state)
{
	(void)state;
	words[SCRIPT][NAME_FIELD] = words[SCRIPT][SOURCE_FIELD] = pointer_to(UNDEFINED);
	assert_found("", 0);
}

static void moving_name_is_not_taken_for_an_empty_one(void **state)
{
	char text[16];

	(void)state;
	begin_move(NAME);
	assert_false(v8_string_text(&heap, pointer_to(NAME), text, sizeof(text)));
}

#define IN_NEW_HEAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_NEW_HEAP(script_whose_source_is_moving_gets_its_lines_later),
		IN_NEW_HEAP(script_whose_name_is_moving_gets_its_file_later),
		IN_NEW_HEAP(string_that_took_the_place_of_the_source_lends_no_lines),
		IN_NEW_HEAP(script_may_lack_a_name_and_a_source),
		IN_NEW_HEAP(moving_name_is_not_taken_for_an_empty_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
