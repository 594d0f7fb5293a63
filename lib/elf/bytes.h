/* The bytes of an ELF file: behind a descriptor, or in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_bytes {
	int fd;	     /* -1 for an image, or while the file is closed */
	char *image; /* or NULL */
	size_t image_size;
};

/* False unless all of them are there. */
bool elf_bytes_read(const struct elf_bytes *source, uint64_t offset, void *bytes, size_t size);
