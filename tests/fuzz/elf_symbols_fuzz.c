/* The input as an ELF file: its id, its symbols, and the stubs that are found by their code. */
#include "elf/symbols.h"
#include "elf/variables.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(elf_file) *file = NULL;
	AUTO(elf_symbols) *symbols = NULL;
	AUTO(elf_variables) *variables = NULL;
	struct elf_symbol found;

	if (!error_absent(elf_file_from_memory(bytes, size, &file)) ||
	    !error_absent(elf_symbols_load(file, &symbols)))
		return 0;
	elf_file_id(file);
	if (error_absent(elf_variables_load(file, NULL, &variables)))
		for (uint64_t offset = 0; offset < size; offset += 64)
			if (strlen(elf_variables_find(variables, offset) ?: "") > size << 12)
				abort();
	for (size_t i = 0; i < elf_symbols_count(symbols); i++) {
		struct elf_symbol listed = elf_symbols_at(symbols, i);

		if (elf_symbols_find(symbols, listed.address, &found) &&
		    (listed.address - found.address >= found.size ||
		     strlen(found.name) > size << 12))
			abort();
	}
	return 0;
}
