/* The input as a jitdump file: its functions, and their lines. */
#include "memory_file.h"
#include "symbol/jitdump.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(jit_history) history = { 0 };
	AUTO(jitdump) *dump = NULL;
	uint64_t budget_bytes = 0;
	struct log_line line;

	if (!error_absent(jitdump_create(memory_file(bytes, size), &history, &dump)))
		abort();
	do
		budget_bytes = 100;
	while (error_absent(jitdump_read(dump, ANY_TIME, true, &budget_bytes)) && !budget_bytes);
	for (uint32_t number = 1; number <= history.arrivals.count; number++) {
		const struct elf_symbol *function = name_map_at(&history.functions, number);
		uint64_t address = function->address + function->size / 2;
		struct jit_match match = jit_history_find(&history, address, UINT64_MAX - 1);

		if (match.verdict == JIT_NAMED && jitdump_find_line(dump, &match, address, &line) &&
		    (address - line.offset >= line.size || strlen(line.file) > size))
			abort();
	}
	return 0;
}
