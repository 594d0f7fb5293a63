/* An ELF image that begins inside another file, as a library that is loaded from an APK does. */
#pragma once

#include "elf/file.h"

enum {
	ELF_LARGEST_EMBEDDED_MIB = 1024
};

/* What follows the path of the file to name such an image, with its offset. */
#define ELF_EMBEDDED_MARK "@0x"

/* Whether a mapping that starts at a file offset begins in one of the executable segments. */
bool elf_maps_code_at(const struct elf_file *file, uint64_t offset);

/* Looks at most `reach_bytes` back from a mapping's offset for the image whose code it maps. */
bool elf_find_embedded(int fd, uint64_t offset, uint64_t reach_bytes, uint64_t *image_offset);

/* A copy in memory of the image at that offset, or NULL. fd stays the caller's. */
struct elf_file *elf_open_embedded(int fd, uint64_t image_offset);
