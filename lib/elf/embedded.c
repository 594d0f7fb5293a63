#include "elf/embedded.h"

#include <sys/param.h>
#include <sys/stat.h>

enum {
	/* An image that can be mapped starts at a page, and a mapping may start earlier than its
	 * code. */
	SMALLEST_PAGE_BYTES = 4096,
	LARGEST_PAGE_BYTES = 65536,
};

bool elf_maps_code_at(const struct elf_file *file, uint64_t offset)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    offset >= segment->p_offset - segment->p_offset % LARGEST_PAGE_BYTES &&
		    offset < segment->p_offset + segment->p_filesz)
			return true;
	return false;
}

/* The first page alone, which holds the program headers, or NULL. */
static struct elf_file *open_headers(int fd, uint64_t image_offset)
{
	uint8_t page[SMALLEST_PAGE_BYTES];
	struct elf_file *file = NULL;

	if (pread(fd, page, SELFMAG, (off_t)image_offset) != SELFMAG ||
	    memcmp(page, ELFMAG, SELFMAG) != 0)
		return NULL;

	ssize_t got = pread(fd, page, sizeof(page), (off_t)image_offset);

	error_destroy(elf_file_from_memory(page, MAX(got, 0), &file));
	return file;
}

bool elf_find_embedded(int fd, uint64_t offset, uint64_t reach_bytes, uint64_t *image_offset)
{
	for (uint64_t back = offset % SMALLEST_PAGE_BYTES; back < MIN(offset, reach_bytes);
	     back += SMALLEST_PAGE_BYTES) {
		AUTO(elf_file) *headers = open_headers(fd, offset - back);

		*image_offset = offset - back;
		if (headers && elf_maps_code_at(headers, back))
			return true;
	}
	return false;
}

struct elf_file *elf_open_embedded(int fd, uint64_t image_offset)
{
	AUTO(elf_file) *headers = open_headers(fd, image_offset);
	struct elf_file *file = NULL;
	struct stat status;
	size_t count;

	if (!headers || fstat(fd, &status) != 0)
		return NULL;

	/* Linkers put the section headers last; without any, the last segment ends the image. */
	const GElf_Ehdr *header = elf_file_header(headers);
	const GElf_Phdr *segments = elf_file_segments(headers, &count);
	uint64_t size = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize;

	for (size_t i = 0; i < count; i++)
		size = MAX(size, segments[i].p_offset + segments[i].p_filesz);
	size = MIN(size, status.st_size - image_offset);
	if (size >> 20 < ELF_LARGEST_EMBEDDED_MIB)
		error_destroy(elf_file_load(fd, image_offset, size, &file));
	return file;
}
