/* The input as a compressed ELF file, or one with compressed sections, or with an image inside. */
#include "elf/embedded.h"
#include "memory_file.h"
#include "symbol/unpack.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int fd = memory_file(bytes, size);
	struct packed_section section;
	uint64_t image_offset;

	if (elf_find_embedded(fd, size - size % 4096, size, &image_offset))
		elf_file_destroy(elf_open_embedded(fd, image_offset));

	AUTO(elf_file) *file = unpack_elf_file(fd);

	if (!file)
		return 0;
	elf_file_destroy(unpack_mini_debug_info(file));
	if (unpack_find_section(file, ".debug_info", &section)) {
		AUTO_FREE uint8_t *contents = unpack_section(file, &section);

		if (contents && contents[section.size])
			abort();
	}
	return 0;
}
