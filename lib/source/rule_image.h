/* The unwind rules of a debug file, as an ELF file that holds nothing else. */
#pragma once

#include "base/buffer.h"
#include "elf/file.h"

/* Appends it to out, or nothing if file has no .debug_frame that can be read. */
MUST_CHECK struct error *rule_image_append(struct elf_file *file, struct buffer *out);
