/* Compressed files and sections. What is damaged or past the limit gives NULL, not an error. */
#pragma once

#include "elf/file.h"

enum {
	UNPACK_LARGEST_IMAGE_MIB = 256,
	UNPACK_LARGEST_SECTION_MIB = 4096
};

/* Opens an ELF file that may be compressed with xz or zstd, as modules are. Takes fd. */
struct elf_file *unpack_elf_file(int fd);

/* The symbol table that MiniDebugInfo keeps in .gnu_debugdata. */
struct elf_file *unpack_mini_debug_info(struct elf_file *file);

/* Where a section's bytes lie, and how they are stored. */
struct packed_section {
	uint64_t offset, stored_size;
	uint64_t size;	 /* unpacked */
	unsigned method; /* ELFCOMPRESS_..., or 0 */
};

/* Finds .debug_NAME, or the .zdebug_NAME of older tools, in a little-endian file. */
bool unpack_find_section(const struct elf_file *file, const char *name, struct packed_section *out);
/* Its contents and a terminator, to be freed. */
uint8_t *unpack_section(const struct elf_file *file, const struct packed_section *section);
