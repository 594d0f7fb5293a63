/* The input as an ELF file with DWARF: the lines and inlined functions along its code. */
#include "symbol/debug_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct symbol_level levels[SYMBOL_MOST_LEVELS];
	/* A root that is no folder, so that the paths in the input lead nowhere. */
	SCOPED(search) search = { .local.root = { "", -1 }, .servers.has_given_up = true };
	AUTO(elf_file) *file = NULL;
	AUTO(debug_info) *info = NULL;
	GElf_Shdr text;

	if (!error_absent(elf_file_from_memory(bytes, size, &file)) ||
	    !elf_file_section(file, ".text", &text) ||
	    !error_absent(
		    debug_info_open(&search, (struct found_file){ file }, "/program", &info)) ||
	    !info)
		return 0;
	for (uint64_t into = 0; into < MIN(text.sh_size, 256); into += 3) {
		struct debug_query query = { text.sh_addr + into, true, true, true };
		struct debug_answer answer = { levels };

		if (!error_absent(debug_info_find(info, query, &answer)))
			break;
		if (!answer.count || answer.count > SYMBOL_MOST_LEVELS)
			abort();
		for (size_t i = 0; i + 1 < answer.count; i++)
			if (!strlen(levels[i].name))
				abort();
	}
	return 0;
}
