/* The input as an ELF file with Go's table: its functions, lines and stack pointer offsets. */
#include "elf/gopclntab.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(elf_file) *file = NULL;
	AUTO(gopclntab) *table = NULL;
	struct go_function listed, found;
	uint32_t number;
	const char *path;

	if (!error_absent(elf_file_from_memory(bytes, size, &file)) ||
	    !error_absent(gopclntab_open(file, &table)) || !table)
		return 0;
	for (size_t i = 0; i < gopclntab_count(table) && i < 64; i++) {
		if (!gopclntab_at(table, i, &listed))
			continue;

		uint64_t address = listed.address + gopclntab_code_size(table, &listed) / 2;

		if (!gopclntab_find(table, address, &found))
			continue;
		gopclntab_sp_delta(table, &found, address, &number);
		if (address - found.address >= found.size || strlen(found.name) > size ||
		    (gopclntab_line(table, &found, address, &path, &number) && strlen(path) > size))
			abort();
	}
	return 0;
}
