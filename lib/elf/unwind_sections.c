#include "elf/unwind_sections.h"

#include "base/array.h"

enum {
	PAGE_BYTES = 8192,
	LARGEST_SPAN_BYTES = 1 << 30
};

struct cursor elf_span_cursor(const struct elf_span *span, uint64_t offset, uint64_t size)
{
	if (offset >= span->size || size > span->size - offset)
		return (struct cursor){ .failed = true };
	for (size_t page = offset / PAGE_BYTES; span->file && page * PAGE_BYTES < offset + size;
	     page++) {
		size_t start = page * PAGE_BYTES;

		if (!span->has_page[page] &&
		    !elf_file_read(span->file, span->offset + start, span->bytes + start,
				   MIN(PAGE_BYTES, span->size - start)))
			return (struct cursor){ .failed = true };
		span->has_page[page] = true;
	}
	return cursor_over(span->bytes + offset, size);
}

void elf_span_release(struct elf_span *span)
{
	if (span->file) {
		free(span->bytes);
		free(span->has_page);
	}
	*span = (struct elf_span){ 0 };
}

static bool is_32_bit(const struct elf_file *file)
{
	return elf_file_header(file)->e_ident[EI_CLASS] == ELFCLASS32;
}

struct error *elf_span_create(const struct elf_file *file, uint64_t offset, uint64_t address,
			      uint64_t size, struct elf_span *out)
{
	if (!size || size > LARGEST_SPAN_BYTES)
		return NULL;
	*out = (struct elf_span){
		.address = address, .file = file, .offset = offset, .is_32_bit = is_32_bit(file)
	};
	TRY_ALLOC(out->bytes = malloc(size));
	TRY_ALLOC(out->has_page = calloc(size / PAGE_BYTES + 1, sizeof(bool)));
	out->size = size;
	return NULL;
}

/* The first segment of that type, or NULL; for PT_LOAD, the one that holds address. */
static const GElf_Phdr *find_segment(const struct elf_file *file, uint32_t type, uint64_t address)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == type &&
		    (type != PT_LOAD || address - segments[i].p_vaddr < segments[i].p_filesz))
			return &segments[i];
	return NULL;
}

struct error *elf_eh_frame_header(const struct elf_file *file, struct elf_span *out)
{
	const GElf_Phdr *segment = find_segment(file, PT_GNU_EH_FRAME, 0);

	*out = (struct elf_span){ 0 };
	if (!segment)
		return NULL;
	return elf_span_create(file, segment->p_offset, segment->p_vaddr, segment->p_filesz, out);
}

struct error *elf_eh_frame(const struct elf_file *file, uint64_t address, struct elf_span *out)
{
	const GElf_Phdr *segment = find_segment(file, PT_LOAD, address);
	GElf_Shdr section;

	*out = (struct elf_span){ 0 };
	if (elf_file_section(file, ".eh_frame", &section))
		return elf_span_create(file, section.sh_offset, section.sh_addr, section.sh_size,
				       out);
	if (!address || !segment)
		return NULL;

	uint64_t before = address - segment->p_vaddr;

	return elf_span_create(file, segment->p_offset + before, address,
			       segment->p_filesz - before, out);
}

struct error *elf_arm_exidx(const struct elf_file *file, struct arm_exidx *out)
{
	const GElf_Phdr *index = find_segment(file, PT_ARM_EXIDX, 0);
	const GElf_Phdr *segment = index ? find_segment(file, PT_LOAD, index->p_vaddr) : NULL;

	*out = (struct arm_exidx){ 0 };
	if (!segment || elf_file_header(file)->e_machine != EM_ARM)
		return NULL;
	out->index_address = index->p_vaddr;
	out->index_bytes = index->p_filesz;
	return elf_span_create(file, segment->p_offset, segment->p_vaddr, segment->p_filesz,
			       &out->segment);
}

void elf_debug_frame(struct elf_file *file, struct elf_span *out)
{
	const Elf_Data *data =
		elf_file_section_data(file, elf_file_section(file, ".debug_frame", NULL));

	*out = data ? (struct elf_span){ data->d_buf, data->d_size, .is_32_bit = is_32_bit(file) }
		    : (struct elf_span){ 0 };
}

bool elf_is_in_plt(const struct elf_file *file, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Shdr section;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (elf_file_section(file, names[i], &section) &&
		    address - section.sh_addr < section.sh_size)
			return true;
	return false;
}
