/* How an object's id is worked out. */
#pragma once

#include <gelf.h>

#include "base/object_id.h"
#include "elf/bytes.h"

/* Finds the GNU build id among notes that are aligned to `alignment`, four or eight bytes. */
bool elf_build_id_in_notes(const void *notes, size_t size, size_t alignment, struct object_id *out);

/* What it takes to identify a file. */
struct elf_layout {
	Elf *handle;
	const struct elf_bytes *bytes;
	const GElf_Ehdr *header;
	const GElf_Phdr *segments;
	size_t segment_count;
	bool has_code;
};

/* The build id, or else the hash of the code, or else OBJECT_ID_NONE. */
struct object_id elf_identify(const struct elf_layout *file);

/* For a file that the recorder could not open. No file has this id, so none can lend it names. */
#define OBJECT_ID_UNSEEN ((struct object_id){ OBJECT_ID_CODE_HASH, 1 })
