/*
 * An ELF file of any architecture, read through libelf. It is read and never mapped, so a file
 * that is cut or replaced meanwhile gives failed reads, not SIGBUS. One thread uses it at a time.
 */
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "base/object_id.h"

struct elf_file;

/* Takes ownership of fd, also on failure. Reads headers only. */
MUST_CHECK struct error *elf_file_open(int fd, struct elf_file **out);
/* Copies the image. */
MUST_CHECK struct error *elf_file_from_memory(const void *image, size_t size,
					      struct elf_file **out);
/* The same for `size` bytes at an offset in fd, which stays the caller's. */
MUST_CHECK struct error *elf_file_load(int fd, uint64_t offset, uint64_t size,
				       struct elf_file **out);
void elf_file_destroy(struct elf_file *file);
DEFINE_AUTO(elf_file)

/* Until it is reopened, what has not been read yet cannot be. */
void elf_file_close_descriptor(struct elf_file *file);
/* Takes ownership of fd, which must be the same file. Its Elf and Elf_Scn handles are new ones. */
MUST_CHECK struct error *elf_file_reopen(struct elf_file *file, int fd);

Elf *elf_file_handle(const struct elf_file *file);
/* -1 for an image in memory, or while it is closed. */
int elf_file_descriptor(const struct elf_file *file);
const GElf_Ehdr *elf_file_header(const struct elf_file *file);

/* The program headers. */
const GElf_Phdr *elf_file_segments(const struct elf_file *file, size_t *count);
/* False for a separate debug file, which describes code but does not hold it. */
bool elf_file_has_code(const struct elf_file *file);

/* The build id or, without one, a hash of the code, computed on first use. */
const struct object_id *elf_file_id(struct elf_file *file);

/* Converts between file offsets and link-time addresses; false outside the loaded segments. */
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
/* Address minus offset in the first executable segment. */
uint64_t elf_file_link_bias(const struct elf_file *file);

/* The section of that name that has contents, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* A section's contents, decompressed, valid as long as file; NULL if they cannot be read. */
const Elf_Data *elf_file_section_data(struct elf_file *file, Elf_Scn *section);

/* Likewise a range of the file that holds items of a type, in this machine's byte order. */
const Elf_Data *elf_file_chunk(struct elf_file *file, uint64_t offset, uint64_t size,
			       Elf_Type type);

/* The name of the section with that header; "" if it has none. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* Copies bytes at a file offset; false unless all of them are there. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size);
