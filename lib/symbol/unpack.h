/* Compressed files and sections. What is damaged or past the limit gives NULL, not an error. */
#pragma once

#include "elf/file.h"

enum {
	UNPACK_LARGEST_IMAGE_MIB = 256
};

/* Opens an ELF file that may be compressed with xz or zstd, as modules are. Takes fd. */
struct elf_file *unpack_elf_file(int fd);

/* The symbol table that MiniDebugInfo keeps in .gnu_debugdata. */
struct elf_file *unpack_mini_debug_info(struct elf_file *file);
