#include "object/moved_text.h"

#include <sys/param.h>

enum {
	/* Segments that are aligned for huge pages leave gaps of up to one such page. */
	WIDEST_GAP_BYTES = 2 << 20
};

bool is_never_unmapped(const struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_INTERP)
			return true;
	return elf_file_header(file)->e_type == ET_EXEC;
}

bool are_neighbours(const struct perf_map *a, const struct perf_map *b)
{
	return b->start - (a->start + a->size) <= WIDEST_GAP_BYTES ||
	       a->start - (b->start + b->size) <= WIDEST_GAP_BYTES;
}

/* What the loader added to link-time addresses. False if two segments share the mapping's page. */
static bool find_load_bias(const struct elf_file *file, const struct perf_map *map, uint64_t *bias)
{
	uint64_t page_bytes = getpagesize();
	size_t count, matches = 0;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		uint64_t found = map->start - map->offset + segment->p_offset - segment->p_vaddr;

		if (segment->p_type != PT_LOAD ||
		    map->offset < segment->p_offset - segment->p_offset % page_bytes ||
		    map->offset >= segment->p_offset + segment->p_filesz ||
		    (matches && found == *bias))
			continue;
		*bias = found;
		matches++;
	}
	return matches == 1;
}

bool find_moved_text(const struct elf_file *file, const struct perf_map *of_file,
		     const struct perf_map *anonymous, struct perf_map *out)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	uint64_t bias = 0;

	if (!find_load_bias(file, of_file, &bias))
		return false;
	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		uint64_t start = MAX(anonymous->start, bias + segment->p_vaddr);
		uint64_t end = MIN(anonymous->start + anonymous->size,
				   bias + segment->p_vaddr + segment->p_filesz);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end)
			continue;
		*out = (struct perf_map){ start, end - start,
					  start - bias - segment->p_vaddr + segment->p_offset };
		return true;
	}
	return false;
}
