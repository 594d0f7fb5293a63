#include "../support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_query.h"
#include "symbol/line_reader.h"
#include "symbol/name_map.h"
#include "symbol/running_kernel.h"

static void append(int fd, const char *text)
{
	off_t size = lseek(fd, 0, SEEK_CUR);
	off_t end = lseek(fd, 0, SEEK_END);

	assert_int_equal(pwrite(fd, text, strlen(text), end), strlen(text));
	lseek(fd, size, SEEK_SET);
}

static int file_of(const char *text)
{
	int fd = memfd_create("list", MFD_CLOEXEC);

	append(fd, text);
	return fd;
}

static void newest_range_wins_as_in_a_plain_search(void **state)
{
	SCOPED(name_map) map = { 0 };
	struct elf_symbol all[500];
	uint64_t seed = 1;

	for (size_t count = 0; count < COUNT_OF(all); count++) {
		all[count] = (struct elf_symbol){ random_below(&seed, 1 << 20),
						  random_below(&seed, 2 << random_below(&seed, 17)),
						  "" };
		assert_ok(name_map_add(&map, all[count]));
		for (int round = 0; round < 20; round++) {
			uint64_t address = random_below(&seed, 1 << 20);
			struct elf_symbol expected = { 0 }, found = { 0 };

			for (size_t i = 0; i <= count; i++)
				if (address - all[i].address < all[i].size)
					expected = all[i];
			assert_int_equal(name_map_find(&map, address, &found), expected.size > 0);
			assert_int_equal(found.address, expected.address);
			assert_int_equal(found.size, expected.size);
		}
	}
}

static const char *kernel_name(struct kallsyms *list, uint64_t address)
{
	struct elf_symbol found;
	const char *module;

	assert_ok(kallsyms_read_past(list, address));
	return kallsyms_find(list, address, &found, &module) ? found.name : "";
}

static void kallsyms_names_code_and_nothing_else(void **state)
{
	AUTO(kallsyms) *list = NULL;

	assert_ok(kallsyms_create(file_of("0 A per_cpu\n1000 T _stext\n1000 t startup\n"
					  "10f0 T __pfx_memcpy\n1100 T __memcpy\n1100 T memcpy\n"
					  "1200 T _etext\n2000 D jiffies\n"
					  "9110 t second\t[loop]\n9000 t __pfx_first\t[loop]\n"
					  "9010 t first\t[loop]\n8000 d table\t[loop]\n"),
				  &list));
	assert_string_equal(kernel_name(list, 0xfff), "");
	assert_string_equal(kernel_name(list, 0x1000), "startup");
	assert_string_equal(kernel_name(list, 0x11ff), "memcpy");
	assert_string_equal(kernel_name(list, 0x1200), "");
	assert_string_equal(kernel_name(list, 0x2000), "");
	assert_string_equal(kernel_name(list, 0x9020), "first");
	assert_string_equal(kernel_name(list, 0x9120), "second");
	assert_string_equal(kernel_name(list, 0x90000), "");
	assert_int_equal(kallsyms_module_start(list, "loop"), 0x9000);
}

static void kallsyms_is_read_only_as_far_as_needed(void **state)
{
	int fd = file_of("");
	AUTO(kallsyms) *list = NULL;
	char line[64];

	for (unsigned i = 1; i <= 10000; i++) {
		sprintf(line, "%016x t function%u\n", i * 16, i);
		append(fd, line);
	}
	assert_ok(kallsyms_create(fd, &list));
	assert_string_equal(kernel_name(list, 20 * 16), "function20");
	assert_int_equal(lseek(fd, 0, SEEK_CUR), LINE_READER_BYTES);
	assert_string_equal(kernel_name(list, 9999 * 16), "function9999");
}

static void running_kernel_agrees_with_proc(void **state)
{
	SCOPED(buffer) text = { 0 };
	AUTO(running_kernel) *kernel = NULL;
	struct kernel_place place;

	assert_ok(file_read(&text, "/proc/kallsyms"));
	require(text.bytes);

	const char *line = strstr((char *)text.bytes, " T schedule\n");
	uint64_t address = line ? strtoull(line - 2 * sizeof(long), NULL, 16) : 0;

	assert_ok(running_kernel_create(&kernel));
	assert_ok(running_kernel_find(kernel, address + 1, &place));
	assert_string_equal(place.object.path, LOG_KERNEL_PATH);
	/* Without the privilege, addresses are hidden. */
	assert_string_equal(place.name ?: "", address ? "schedule" : "");
	assert_string_equal(place.object.anchor, address ? "_stext" : "");
	assert_int_equal(place.start, address);
}

static bool may_use_bpf(void)
{
	SCOPED(buffer) text = { 0 };
	uint32_t ids[2] = { 0 };

	assert_ok(file_read(&text, "/proc/kallsyms"));
	return (syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, ids, sizeof(ids)) == 0 || errno == ENOENT) &&
	       strstr((char *)text.bytes, " bpf_snprintf\n");
}

static void kernel_answers_as_its_list_does(void **state)
{
	AUTO(kernel_query) *query = NULL;
	AUTO(kallsyms) *list = NULL;
	struct elf_symbol answer, listed;
	enum kernel_answer kind;
	uint64_t start = 0, end = 0;
	size_t asked = 0, same = 0;
	const char *module;

	assert_ok(kernel_query_create(&query));
	assert_ok(kallsyms_create(open("/proc/kallsyms", O_RDONLY), &list));
	assert_ok(kallsyms_find_anchor(list, "_stext", &start));
	assert_ok(kallsyms_find_anchor(list, "_etext", &end));
	if (!start || !may_use_bpf()) {
		print_message("needs CAP_SYS_ADMIN, CAP_SYSLOG and a kernel with bpf_snprintf\n");
		skip();
	}
	assert_non_null(query);
	/* Downwards, so that each answer is filed before those that are known. */
	for (uint64_t address = end - 1; address > start; address -= 4099, asked++) {
		assert_ok(kernel_query_find(query, address, &kind, &answer));
		/* The list leaves out the padding before functions. */
		if (kind != KERNEL_ANSWER_FUNCTION || strncmp(answer.name, "__cfi_", 6) == 0 ||
		    strncmp(answer.name, "__pfx_", 6) == 0)
			continue;
		assert_true(kallsyms_find(list, address, &listed, &module));
		assert_int_equal(answer.address, listed.address);
		same += strcmp(answer.name, listed.name) == 0;
	}
	/* The rest are aliases, padding, or left to the list. */
	assert_true(same > asked * 3 / 4);
	assert_ok(kernel_query_find(query, 4096, &kind, &answer));
	assert_int_equal(kind, KERNEL_ANSWER_NOTHING);

	/* Modules and BPF programs come last, and among them is the query's own program. */
	SCOPED(buffer) text = { 0 };

	assert_ok(file_read(&text, "/proc/kallsyms"));

	const char *line = strstr((char *)text.bytes, "_pmcprof_name\t[bpf]");

	if (!line) /* net.core.bpf_jit_kallsyms is 0 */
		return;
	while (line[-1] != '\n')
		line--;
	assert_ok(kernel_query_find(query, strtoull(line, NULL, 16) + 1, &kind, &answer));
	assert_int_equal(kind, KERNEL_ANSWER_BPF);
	assert_non_null(strstr(answer.name, "_pmcprof_name"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(newest_range_wins_as_in_a_plain_search),
		cmocka_unit_test(kallsyms_names_code_and_nothing_else),
		cmocka_unit_test(kallsyms_is_read_only_as_far_as_needed),
		cmocka_unit_test(running_kernel_agrees_with_proc),
		cmocka_unit_test(kernel_answers_as_its_list_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
