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

static struct error *span_create(const struct elf_file *file, uint64_t offset, uint64_t address,
				 uint64_t size, struct elf_span *out)
{
	if (!size || size > LARGEST_SPAN_BYTES)
		return NULL;
	*out = (struct elf_span){ .address = address, .file = file, .offset = offset };
	TRY_ALLOC(out->bytes = malloc(size));
	TRY_ALLOC(out->has_page = calloc(size / PAGE_BYTES + 1, sizeof(bool)));
	out->size = size;
	return NULL;
}

/* The first segment of that type; for PT_LOAD, the one that holds address. */
static bool find_segment(const struct elf_file *file, uint32_t type, uint64_t address,
			 GElf_Phdr *out)
{
	for (int i = 0; gelf_getphdr(elf_file_handle(file), i, out); i++)
		if (out->p_type == type &&
		    (type != PT_LOAD || address - out->p_vaddr < out->p_filesz))
			return true;
	return false;
}

struct error *elf_eh_frame_header(const struct elf_file *file, struct elf_span *out)
{
	GElf_Phdr segment;

	*out = (struct elf_span){ 0 };
	if (!find_segment(file, PT_GNU_EH_FRAME, 0, &segment))
		return NULL;
	return span_create(file, segment.p_offset, segment.p_vaddr, segment.p_filesz, out);
}

struct error *elf_eh_frame(const struct elf_file *file, uint64_t address, struct elf_span *out)
{
	GElf_Shdr section;
	GElf_Phdr segment;

	*out = (struct elf_span){ 0 };
	if (elf_file_section(file, ".eh_frame", &section))
		return span_create(file, section.sh_offset, section.sh_addr, section.sh_size, out);
	if (!address || !find_segment(file, PT_LOAD, address, &segment))
		return NULL;

	uint64_t before = address - segment.p_vaddr;

	return span_create(file, segment.p_offset + before, address, segment.p_filesz - before,
			   out);
}

void elf_debug_frame(struct elf_file *file, struct elf_span *out)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".debug_frame", &header);
	const Elf_Data *data = section ? elf_file_section_data(file, section) : NULL;

	*out = data && data->d_buf ? (struct elf_span){ data->d_buf, data->d_size }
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
