#include "elf/dynamic.h"

#include <sys/param.h>

enum {
	MOST_SYMBOLS = 1 << 24
};

struct dynamic_tags {
	uint64_t symtab, strtab, strsz, hash, gnu_hash;
};

static struct dynamic_tags read_tags(struct elf_file *file)
{
	struct dynamic_tags tags = { 0 };
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	Elf_Data *data = NULL;
	GElf_Dyn entry;

	for (size_t i = 0; i < count && !data; i++)
		if (segments[i].p_type == PT_DYNAMIC)
			data = (Elf_Data *)elf_file_chunk(file, segments[i].p_offset,
							  segments[i].p_filesz, ELF_T_DYN);
	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_SYMTAB)
			tags.symtab = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_STRTAB)
			tags.strtab = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_STRSZ)
			tags.strsz = entry.d_un.d_val;
		else if (entry.d_tag == DT_HASH)
			tags.hash = entry.d_un.d_ptr;
		else if (entry.d_tag == DT_GNU_HASH)
			tags.gnu_hash = entry.d_un.d_ptr;
	}
	return tags;
}

static const Elf_Data *chunk_at(struct elf_file *file, uint64_t address, uint64_t size,
				Elf_Type type)
{
	uint64_t offset;

	return address && elf_file_offset_of(file, address, &offset)
		       ? elf_file_chunk(file, offset, size, type)
		       : NULL;
}

static bool read_word(const struct elf_file *file, uint64_t address, uint32_t *out)
{
	uint64_t offset;

	if (!elf_file_offset_of(file, address, &offset) ||
	    !elf_file_read(file, offset, out, sizeof(*out)))
		return false;
	*out = elf_file_header(file)->e_ident[EI_DATA] == ELFDATA2MSB ? be32toh(*out)
								      : le32toh(*out);
	return true;
}

/* The table states no count. The last symbol ends the chain of the bucket that starts last. */
static uint64_t count_by_gnu_hash(struct elf_file *file, uint64_t address)
{
	uint64_t word_bytes = elf_file_header(file)->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	uint32_t bucket_count, first_hashed, bloom_words, last = 0;

	if (!read_word(file, address, &bucket_count) ||
	    !read_word(file, address + 4, &first_hashed) ||
	    !read_word(file, address + 8, &bloom_words))
		return 0;
	address += 16 + bloom_words * word_bytes;

	const Elf_Data *buckets = chunk_at(file, address, UINT64_C(4) * bucket_count, ELF_T_WORD);

	for (size_t i = 0; buckets && i < bucket_count; i++)
		last = MAX(last, ((const uint32_t *)buckets->d_buf)[i]);
	if (last < first_hashed)
		return 0;
	address += UINT64_C(4) * bucket_count;
	for (uint32_t hash; last < MOST_SYMBOLS &&
			    read_word(file, address + UINT64_C(4) * (last - first_hashed), &hash);
	     last++)
		if (hash & 1)
			return last + 1;
	return 0;
}

struct dynamic_symbols elf_dynamic_symbols(struct elf_file *file)
{
	struct dynamic_tags tags = read_tags(file);
	uint64_t count = tags.gnu_hash ? count_by_gnu_hash(file, tags.gnu_hash) : 0;
	uint32_t chain_count;

	if (!count && tags.hash && read_word(file, tags.hash + 4, &chain_count))
		count = chain_count;
	return (struct dynamic_symbols){
		chunk_at(file, tags.symtab,
			 count * gelf_fsize(elf_file_handle(file), ELF_T_SYM, 1, EV_CURRENT),
			 ELF_T_SYM),
		chunk_at(file, tags.strtab, tags.strsz, ELF_T_BYTE),
	};
}
