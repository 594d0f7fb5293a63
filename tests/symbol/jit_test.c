#include "../support/unit.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbol/jit_map.h"
#include "symbol/jitdump.h"
#include "symbol/line_reader.h"

#define UNLISTED "(unlisted)"
#define AMBIGUOUS "(ambiguous)"

/* A map, and the runtime that writes it. Times are in seconds. */
struct written_map {
	int fd;
	struct jit_history history;
	struct jit_map *map;
};

static void written_map_release(struct written_map *file)
{
	jit_map_destroy(file->map);
	jit_history_release(&file->history);
}

static void start(struct written_map *file)
{
	file->fd = memfd_create("map", MFD_CLOEXEC);
	assert_ok(jit_map_create(file->fd, &file->history, &file->map));
}

static void append(int fd, const void *bytes, size_t size)
{
	struct stat status;

	require(fstat(fd, &status) == 0);
	assert_int_equal(pwrite(fd, bytes, size, status.st_size), size);
}

/* The text is written at some moment in the second that ends at `second`. */
static void write_by(struct written_map *file, unsigned second, const char *text)
{
	struct stat status;

	append(file->fd, text, strlen(text));
	require(fstat(file->fd, &status) == 0);
	assert_ok(jit_map_note(
		file->map, (struct file_change){ status.st_size,
						 { (second - 1) * NS_PER_S, second * NS_PER_S } }));
}

static void read_all(struct written_map *file)
{
	uint64_t budget_bytes = UINT64_MAX;

	assert_ok(jit_map_read(file->map, &budget_bytes));
}

static const char *name_at(const struct jit_history *history, uint64_t address, double second)
{
	struct jit_match match = jit_history_find(history, address, (uint64_t)(second * 1e9));

	return match.verdict == JIT_NAMED      ? match.function.name
	       : match.verdict == JIT_UNLISTED ? UNLISTED
					       : AMBIGUOUS;
}

static void growing_map_yields_whole_lines_only(void **state)
{
	SCOPED(written_map) file = { 0 };

	start(&file);
	write_by(&file, 1, "1000 10 first one\n2000 10 seco");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x100f, 9), "first one");
	assert_string_equal(name_at(&file.history, 0x1010, 9), UNLISTED);
	assert_string_equal(name_at(&file.history, 0x2000, 9), UNLISTED);
	write_by(&file, 2, "nd\n1008 4 over the first\n3000 1 last");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x2000, 9), "second");
	assert_string_equal(name_at(&file.history, 0x1008, 9), "over the first");
	jit_map_end(file.map);
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x3000, 9), "last");
}

static void map_reads_as_runtimes_and_editors_write_it(void **state)
{
	char filler[LINE_READER_BYTES] = { 0 };
	SCOPED(written_map) file = { 0 };

	start(&file);
	write_by(&file, 1,
		 "\xef\xbb\xbf"
		 "0xA000 0X1F marked\r\n\n  b000\t10   spaced  \nrubbish\rb100 1 mac\rc000 zz no\n"
		 "d000 10 ");
	write_by(&file, 2, memset(filler, 'x', sizeof(filler) - 1));
	write_by(&file, 3, " f000 10 tail\ne000 10 after\n");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0xa01e, 9), "marked");
	assert_string_equal(name_at(&file.history, 0xb000, 9), "spaced");
	assert_string_equal(name_at(&file.history, 0xb100, 9), "mac");
	assert_string_equal(name_at(&file.history, 0xc000, 9), UNLISTED);
	assert_int_equal(strlen(name_at(&file.history, 0xd000, 9)), LOG_LONGEST_NAME);
	assert_string_equal(name_at(&file.history, 0xe000, 9), "after");
	assert_string_equal(name_at(&file.history, 0xf000, 9), UNLISTED);
}

static void lines_that_came_together_are_ambiguous_until_they_have_come(void **state)
{
	SCOPED(written_map) file = { 0 };

	start(&file);
	write_by(&file, 5, "1000 10 a\n1000 10 b\n2000 10 same\n2000 10 same\n");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x1000, 1), AMBIGUOUS);
	assert_string_equal(name_at(&file.history, 0x1000, 4.5), AMBIGUOUS);
	assert_string_equal(name_at(&file.history, 0x1000, 5), "b");
	assert_string_equal(name_at(&file.history, 0x2000, 1), "same");
}

static void lines_of_a_buffered_writer_may_be_as_old_as_its_last_flush(void **state)
{
	SCOPED(written_map) file = { 0 };

	start(&file);
	write_by(&file, 1, "1000 10 a\n10");
	write_by(&file, 9, "00 10 b\n");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x1000, 5), AMBIGUOUS);
}

static void snapshots_name_only_what_they_agree_on(void **state)
{
	SCOPED(written_map) file = { 0 };

	start(&file);
	write_by(&file, 2, "1000 10 stays\n2000 10 old\n3000 10 goes\n");
	read_all(&file);
	require(ftruncate(file.fd, 0) == 0);
	write_by(&file, 9, "1000 10 stays\n2000 10 new\n4000 10 came\n");
	read_all(&file);
	assert_string_equal(name_at(&file.history, 0x1000, 5), "stays");
	assert_string_equal(name_at(&file.history, 0x1000, 10), "stays");
	assert_string_equal(name_at(&file.history, 0x2000, 1), "old");
	assert_string_equal(name_at(&file.history, 0x2000, 5), AMBIGUOUS);
	assert_string_equal(name_at(&file.history, 0x2000, 10), "new");
	assert_string_equal(name_at(&file.history, 0x3000, 10), UNLISTED);
	assert_string_equal(name_at(&file.history, 0x4000, 5), "came");
}

/* The truth changes at a random moment of each second in which a line is written. */
static void name_is_the_true_one_or_none_however_the_map_is_read(void **state)
{
	enum {
		SECONDS = 100,
		SLOTS = 8
	};
	uint64_t seed = 1;

	for (int round = 0; round < 20; round++) {
		SCOPED(written_map) file = { 0 };
		unsigned slots[SECONDS], truth[SLOTS] = { 0 };
		uint64_t budget_bytes = 0;
		char line[64];

		start(&file);
		for (unsigned second = 1; second < SECONDS; second++) {
			slots[second] = random_below(&seed, SLOTS);
			sprintf(line, "%x00 100 %u\n", slots[second] + 1, second);
			write_by(&file, 2 * second, line);
			budget_bytes = random_below(&seed, 3) * (uint64_t)strlen(line);
			assert_ok(jit_map_read(file.map, &budget_bytes));
		}
		read_all(&file);
		for (unsigned second = 1; second < SECONDS; second++) {
			uint64_t address = (slots[second] + 1) * UINT64_C(0x100) + 7;

			if (truth[slots[second]])
				assert_string_equal(
					name_at(&file.history, address, 2 * second - 0.5),
					AMBIGUOUS);
			truth[slots[second]] = second;
			for (uint64_t slot = 0; slot < SLOTS; slot++) {
				sprintf(line, "%u", truth[slot]);
				if (truth[slot])
					assert_string_equal(name_at(&file.history,
								    (slot + 1) * 0x100,
								    2 * second + 0.5),
							    line);
			}
		}
	}
}

static void add_header(struct buffer *dump)
{
	static const uint32_t header[10] = { 0x4a695444, 1, 40 };

	buffer_append(dump, header, sizeof(header));
}

static void add_record(struct buffer *dump, uint32_t kind, unsigned second, const uint64_t *fields,
		       size_t count, const char *text)
{
	buffer_unsigned(dump, kind, 4);
	buffer_unsigned(dump, 16 + 8 * count + strlen(text) + 1, 4);
	buffer_unsigned(dump, second * NS_PER_S, 8);
	for (size_t i = 0; i < count; i++)
		buffer_unsigned(dump, fields[i], 8);
	buffer_string(dump, text, LOG_LONGEST_NAME);
}

static void jitdump_follows_moves_and_waits_for_whole_records(void **state)
{
	SCOPED(jit_history) history = { 0 };
	SCOPED(buffer) bytes = { 0 };
	AUTO(jitdump) *dump = NULL;
	int fd = memfd_create("dump", MFD_CLOEXEC);
	uint64_t budget_bytes = UINT64_MAX;
	struct log_line line;

	add_header(&bytes);
	add_record(&bytes, 2, 1, (uint64_t[]){ 0x1000, 1, 0x1004, 42 }, 4, "a.js");
	add_record(&bytes, 0, 1, (uint64_t[]){ 0, 0x1000, 0x1000, 0x10, 0 }, 5, "moves");
	add_record(&bytes, 1, 3, (uint64_t[]){ 0, 0x2000, 0x1000, 0x2000, 0x10, 0 }, 6, "");
	add_record(&bytes, 0, 5, (uint64_t[]){ 0, 0x1000, 0x1000, 0x10, 1 }, 5, "follows");
	assert_ok(jitdump_create(fd, &history, &dump));
	for (size_t i = 0; i < bytes.size; i++) {
		append(fd, bytes.bytes + i, 1);
		assert_ok(jitdump_read(dump, ANY_TIME, true, &budget_bytes));
	}
	assert_string_equal(name_at(&history, 0x1000, 2), "moves");
	assert_string_equal(name_at(&history, 0x1000, 5), "follows");
	assert_string_equal(name_at(&history, 0x2008, 4), "moves");

	struct jit_match moved = jit_history_find(&history, 0x2008, 4 * NS_PER_S);

	assert_false(jitdump_find_line(dump, &moved, 0x2000, &line));
	require(jitdump_find_line(dump, &moved, 0x2008, &line));
	assert_string_equal(line.file, "a.js");
	assert_int_equal(line.line, 42);
	append(fd, (char[16]){ 0 }, 16);
	assert_fails(jitdump_read(dump, ANY_TIME, true, &budget_bytes), "damaged");
}

static void jitdump_gives_no_line_for_a_name_with_a_zero_in_it(void **state)
{
	SCOPED(jit_history) history = { 0 };
	SCOPED(buffer) bytes = { 0 };
	AUTO(jitdump) *dump = NULL;
	int fd = memfd_create("dump", MFD_CLOEXEC);
	uint64_t budget_bytes = UINT64_MAX, freed_pointer = 0x21156c37;
	struct log_line line;

	add_header(&bytes);
	add_record(&bytes, 2, 1, (uint64_t[]){ 0x1000, 1, 0x1004, 42, freed_pointer }, 5, "/a.js");
	add_record(&bytes, 0, 1, (uint64_t[]){ 0, 0x1000, 0x1000, 0x10, 0 }, 5, "hot");
	append(fd, bytes.bytes, bytes.size);
	assert_ok(jitdump_create(fd, &history, &dump));
	assert_ok(jitdump_read(dump, ANY_TIME, true, &budget_bytes));

	struct jit_match match = jit_history_find(&history, 0x1008, 2 * NS_PER_S);

	assert_string_equal(match.function.name, "hot");
	assert_false(jitdump_find_line(dump, &match, 0x1008, &line));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(growing_map_yields_whole_lines_only),
		cmocka_unit_test(map_reads_as_runtimes_and_editors_write_it),
		cmocka_unit_test(lines_that_came_together_are_ambiguous_until_they_have_come),
		cmocka_unit_test(lines_of_a_buffered_writer_may_be_as_old_as_its_last_flush),
		cmocka_unit_test(snapshots_name_only_what_they_agree_on),
		cmocka_unit_test(name_is_the_true_one_or_none_however_the_map_is_read),
		cmocka_unit_test(jitdump_follows_moves_and_waits_for_whole_records),
		cmocka_unit_test(jitdump_gives_no_line_for_a_name_with_a_zero_in_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
