/* The input as an ELF file: its id, its symbols, and the stubs that are found by their code. */
#include "elf/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(elf_file) *file = NULL;
	AUTO(elf_symbols) *symbols = NULL;
	struct elf_symbol found;

	if (!error_absent(elf_file_from_memory(bytes, size, &file)) ||
	    !error_absent(elf_symbols_load(file, &symbols)))
		return 0;
	elf_file_id(file);
	for (size_t i = 0; i < elf_symbols_count(symbols); i++) {
		struct elf_symbol listed = elf_symbols_at(symbols, i);

		if (elf_symbols_find(symbols, listed.address, &found) &&
		    (listed.address - found.address >= found.size ||
		     strlen(found.name) > size << 12))
			abort();
	}
	return 0;
}
