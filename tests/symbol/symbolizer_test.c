#include "../support/unit.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "elf/symbols.h"
#include "symbol/symbolizer.h"

static const struct log_object absent = {
	LOG_OBJECT_FILE, "/no/such/program", { OBJECT_ID_BUILD, 2, { 1, 2 } }, 0x400000, ""
};

static struct symbolizer *create(void)
{
	struct symbolizer *symbolizer;

	assert_ok(symbolizer_create(&(struct symbolizer_options){ 0 }, &symbolizer));
	return symbolizer;
}

static const char *name_at(struct symbolizer *symbolizer, struct log_frame frame)
{
	struct symbol_place place;

	assert_ok(symbolizer_resolve(symbolizer, frame, SYMBOL_LINES, &place));
	return place.levels[place.level_count - 1].name;
}

static void late_names_change_the_generation_once(void **state)
{
	AUTO(symbolizer) *symbolizer = create();
	struct log_symbol symbol = { 0, 0x100, 0x10, "_ZN1a1bEv" };

	assert_ok(symbolizer_add_object(symbolizer, &absent, &symbol.object));
	assert_string_equal(name_at(symbolizer, (struct log_frame){ 0x104 }), "program+0x104");
	assert_int_equal(symbolizer_generation(symbolizer), 0);
	assert_ok(symbolizer_add_symbol(symbolizer, &symbol));
	assert_ok(symbolizer_add_symbol(symbolizer, &symbol));
	assert_int_equal(symbolizer_generation(symbolizer), 1);
	assert_string_equal(name_at(symbolizer, (struct log_frame){ 0x104 }), "a::b");
}

static void return_address_is_named_as_its_call(void **state)
{
	AUTO(symbolizer) *symbolizer = create();
	struct log_frame frame = { 0x110, 0, LOG_FRAME_RETURN };
	struct symbol_place place;

	assert_ok(symbolizer_add_object(symbolizer, &absent, &frame.object));
	assert_ok(symbolizer_add_symbol(symbolizer,
					&(struct log_symbol){ 0, 0x100, 0x10, "caller" }));
	assert_ok(
		symbolizer_add_symbol(symbolizer, &(struct log_symbol){ 0, 0x110, 0x10, "next" }));
	assert_ok(symbolizer_resolve(symbolizer, frame, SYMBOL_FUNCTION, &place));
	assert_string_equal(place.levels[0].name, "caller");
	assert_int_equal(place.address, 0x400110);
	assert_int_equal(place.function_offset, 0x100);
	assert_string_equal(name_at(symbolizer, (struct log_frame){ 0x110 }), "next");
}

static void objects_are_shared_between_scopes_only_by_id(void **state)
{
	AUTO(symbolizer) *symbolizer = create();
	struct log_object nameless = { LOG_OBJECT_JIT, "[jit]", .anchor = "", .pid = 1 };
	uint32_t id;

	for (uint32_t scope = 0; scope < 4; scope++) {
		assert_ok(symbolizer_add_scoped_object(symbolizer, &absent, scope, &id));
		assert_int_equal(id, 0);
		assert_ok(symbolizer_add_scoped_object(symbolizer, &nameless, scope % 2, &id));
		assert_int_equal(id, 1 + scope % 2);
	}
}

/* The copy is cut after each step in turn: opening, the symbols, and the DWARF. */
static void file_cut_while_it_is_read_gives_the_right_name_or_none(void **state)
{
	SCOPED(buffer) program = { 0 };

	assert_ok(file_read(&program, "/proc/self/exe"));
	for (unsigned round = 0; round < 24; round++) {
		AUTO_CLOSE int fd = memfd_create("program", MFD_CLOEXEC);
		AUTO(symbolizer) *symbolizer = create();
		AUTO(elf_file) *file = NULL;
		struct log_frame frame = { 0 };
		struct symbol_place place;
		struct elf_file *opened;
		char path[32];

		assert_int_equal(file_write_all(fd, program.bytes, program.size), 0);
		assert_ok(elf_file_open(dup(fd), &file));
		sprintf(path, "/proc/self/fd/%d", fd);
		require(elf_file_offset_of(file, elf_symbol_value(file, "main"), &frame.offset));
		assert_ok(symbolizer_add_object(
			symbolizer,
			&(struct log_object){ LOG_OBJECT_FILE, path, *elf_file_id(file) },
			&frame.object));
		assert_ok(symbolizer_object_file(symbolizer, frame.object, &opened));
		if (round % 3)
			assert_ok(symbolizer_resolve(symbolizer, frame, round % 3 - 1, &place));
		assert_int_equal(ftruncate(fd, program.size * (round / 3) / 8), 0);
		assert_ok(symbolizer_resolve(symbolizer, frame, SYMBOL_LINES, &place));
		assert_int_equal(place.is_unresolved, round % 3 == 0);
		if (!place.is_unresolved)
			assert_string_equal(place.levels[place.level_count - 1].name, "main");
	}
}

static void best_known_alias_is_chosen(void **state)
{
	assert_true(elf_alias_is_better("malloc", ELF_WEAK, "__libc_malloc", ELF_GLOBAL));
	assert_true(elf_alias_is_better("free", ELF_GLOBAL, "cfree", ELF_GLOBAL));
	assert_true(elf_alias_is_better("___lock", ELF_LOCAL, "__GI_lock", ELF_LOCAL));
	assert_true(elf_alias_is_better("__vdso_time", ELF_GLOBAL, "time", ELF_WEAK));
	assert_false(elf_alias_is_better("label", ELF_LABEL, "__function", ELF_LOCAL));
}

static void jit_code_of_two_recordings_shares_no_names(void **state)
{
	struct log_object jit = { LOG_OBJECT_JIT, "[jit 7]", { OBJECT_ID_CODE_HASH, 8 } };
	AUTO(symbolizer) *symbolizer = NULL;
	struct symbol_place place;
	uint32_t ids[2];

	assert_ok(symbolizer_create(&(struct symbolizer_options){ 0 }, &symbolizer));
	for (uint32_t scope = 0; scope < 2; scope++) {
		assert_ok(symbolizer_add_scoped_object(symbolizer, &jit, scope, &ids[scope]));
		assert_ok(symbolizer_add_symbol(
			symbolizer,
			&(struct log_symbol){ ids[scope], 0x100, 8, scope ? "b" : "a" }));
	}
	assert_ok(symbolizer_resolve(symbolizer, (struct log_frame){ 0x100, ids[0] },
				     SYMBOL_FUNCTION, &place));
	assert_string_equal(place.levels[0].name, "a");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jit_code_of_two_recordings_shares_no_names),
		cmocka_unit_test(late_names_change_the_generation_once),
		cmocka_unit_test(return_address_is_named_as_its_call),
		cmocka_unit_test(objects_are_shared_between_scopes_only_by_id),
		cmocka_unit_test(file_cut_while_it_is_read_gives_the_right_name_or_none),
		cmocka_unit_test(best_known_alias_is_chosen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
