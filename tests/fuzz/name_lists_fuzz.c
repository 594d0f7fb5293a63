/* The input as a JIT map and as kallsyms, and each name in the map as a mangled one. */
#include "memory_file.h"
#include "symbol/demangle.h"
#include "symbol/jit_map.h"
#include "symbol/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check(const struct elf_symbol *found, uint64_t address)
{
	struct demangled demangled;

	if (address < found->address || address - found->address >= found->size)
		abort();
	demangle(found->name, &demangled);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(jit_history) history = { 0 };
	AUTO(kallsyms) *list = NULL;
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	struct elf_symbol found;
	const char *module;
	uint64_t anchor;

	if (!error_absent(jit_map_read_whole(memory_file(bytes, size), &history)) ||
	    !error_absent(kallsyms_create(memory_file(bytes, size), &list)) ||
	    !error_absent(kallsyms_find_anchor(list, "_stext", &anchor)))
		abort();
	for (char *rest = text; rest;) {
		uint64_t address = strtoull(strsep(&rest, "\n"), NULL, 16) + 1;
		struct jit_match match = jit_history_find(&history, address, 0);

		if (match.verdict == JIT_NAMED)
			check(&match.function, address);
		if (error_absent(kallsyms_read_past(list, address)) &&
		    kallsyms_find(list, address, &found, &module))
			check(&found, address);
	}
	return 0;
}
