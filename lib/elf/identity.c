#include "elf/identity.h"

#include <xxhash.h>

#include "base/array.h"
#include "base/cursor.h"

enum {
	HASHED_PAGE_BYTES = 4096,
	LARGEST_NOTES_BYTES = 1 << 20
};

static const uint8_t *padded_bytes(struct cursor *notes, const uint8_t *first, size_t size,
				   size_t alignment)
{
	const uint8_t *bytes = cursor_bytes(notes, size);
	size_t used = notes->at - first;

	cursor_bytes(notes, MIN(roundup(used, alignment) - used, notes->left));
	return bytes;
}

bool elf_build_id_in_notes(const void *notes, size_t size, size_t alignment, struct object_id *out)
{
	for (struct cursor rest = cursor_over(notes, size); rest.left;) {
		uint32_t name_size = cursor_host_u32(&rest);
		uint32_t id_size = cursor_host_u32(&rest);
		uint32_t type = cursor_host_u32(&rest);
		const uint8_t *name = padded_bytes(&rest, notes, name_size, alignment);
		const uint8_t *id = padded_bytes(&rest, notes, id_size, alignment);

		if (!name || !id || !id_size || type != NT_GNU_BUILD_ID ||
		    name_size != sizeof(ELF_NOTE_GNU) || memcmp(name, ELF_NOTE_GNU, name_size) != 0)
			continue;
		*out = (struct object_id){ OBJECT_ID_BUILD, MIN(id_size, OBJECT_ID_LONGEST) };
		memcpy(out->bytes, id, out->size);
		return true;
	}
	return false;
}

static bool find_build_id(const struct elf_layout *file, uint64_t offset, uint64_t size,
			  uint64_t alignment, struct object_id *out)
{
	if (size > LARGEST_NOTES_BYTES)
		return false;

	/* libelf puts the notes' headers in this machine's byte order. */
	const Elf_Data *notes = elf_getdata_rawchunk(file->handle, (int64_t)offset, size,
						     alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

	return notes &&
	       elf_build_id_in_notes(notes->d_buf, notes->d_size, alignment == 8 ? 8 : 4, out);
}

static bool read_build_id(const struct elf_layout *file, struct object_id *out)
{
	size_t count = file->segment_count;
	const GElf_Phdr *segments = file->segments;
	GElf_Shdr header;

	/* A debug file's segments may point anywhere, and a module has none. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->handle, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    find_build_id(file, header.sh_offset, header.sh_size, header.sh_addralign, out))
			return true;
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_NOTE &&
		    find_build_id(file, segments[i].p_offset, segments[i].p_filesz,
				  segments[i].p_align, out))
			return true;
	return false;
}

/*
 * Linkers fill the gaps between sections with traps or no-ops, and strip fills them with zeroes.
 * Sections may be gone, so such bytes count as zero everywhere. Returns whether any is left.
 */
static bool clear_filler(uint8_t page[HASHED_PAGE_BYTES])
{
	uint8_t any = 0;

	for (size_t i = 0; i < HASHED_PAGE_BYTES; i++) {
		uint8_t byte = page[i];
		uint8_t is_filler = (byte == 0xcc) | (byte == 0x90) | (byte == 0xd4);

		page[i] = byte & (uint8_t)(is_filler - 1);
		any |= page[i];
	}
	return any;
}

/* strip rewrites the file's headers, which may lie in the executable segment. */
static uint64_t header_bytes_in(const struct elf_layout *file, const GElf_Phdr *segment)
{
	const GElf_Ehdr *header = file->header;
	uint64_t end = header->e_ehsize;

	if (header->e_phoff == end)
		end += (uint64_t)header->e_phnum * header->e_phentsize;
	return segment->p_offset < end ? end - segment->p_offset : 0;
}

/* Goes by link-time pages, since strip may also move a segment in the file or trim its end. */
static bool hash_segment(const struct elf_layout *file, const GElf_Phdr *segment,
			 XXH128_hash_t *hash)
{
	for (uint64_t done = header_bytes_in(file, segment); done < segment->p_filesz;) {
		struct {
			uint64_t number;
			XXH128_canonical_t earlier;
			uint8_t bytes[HASHED_PAGE_BYTES];
		} page = { .number = htole64((segment->p_vaddr + done) / HASHED_PAGE_BYTES) };
		size_t first = (segment->p_vaddr + done) % HASHED_PAGE_BYTES;
		size_t size = MIN(HASHED_PAGE_BYTES - first, segment->p_filesz - done);

		if (!elf_bytes_read(file->bytes, segment->p_offset + done, page.bytes + first,
				    size))
			return false;
		XXH128_canonicalFromHash(&page.earlier, *hash);
		if (clear_filler(page.bytes))
			*hash = XXH3_128bits(&page, sizeof(page));
		done += size;
	}
	return true;
}

static struct object_id hash_code(const struct elf_layout *file)
{
	struct object_id id = { OBJECT_ID_CODE_HASH, sizeof(XXH128_canonical_t) };
	size_t count = file->segment_count;
	const GElf_Phdr *segments = file->segments;
	XXH128_hash_t hash = { 0 };
	XXH128_canonical_t bytes;
	uint64_t hashed_end = 0;

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		/* Overlapping segments are skipped, so no byte of the file is hashed twice. */
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    segment->p_offset < hashed_end)
			continue;
		if (!hash_segment(file, segment, &hash))
			return (struct object_id){ 0 };
		hashed_end = segment->p_offset + segment->p_filesz;
	}
	XXH128_canonicalFromHash(&bytes, hash);
	memcpy(id.bytes, &bytes, sizeof(bytes));
	return id;
}

struct object_id elf_identify(const struct elf_layout *file)
{
	struct object_id id = { 0 };
	bool is_linked = file->header->e_type != ET_REL;

	if (!read_build_id(file, &id) && is_linked && file->has_code)
		id = hash_code(file);
	return id;
}
