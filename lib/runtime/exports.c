#include "runtime/exports.h"

#include <endian.h>

#include "base/array.h"

enum {
	MOST_DYNAMIC_ENTRIES = 512,
	LONGEST_CHAIN = 1024,
	LONGEST_EXPORT = 255,
};

static bool is_native(const struct elf_file *file)
{
	const unsigned char *ident = elf_file_header(file)->e_ident;

	return ident[EI_CLASS] == ELFCLASS64 &&
	       ident[EI_DATA] == (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB);
}

static uint64_t *table_of_tag(struct export_tables *tables, int64_t tag)
{
	switch (tag) {
	case DT_GNU_HASH:
		return &tables->gnu_hash;
	case DT_HASH:
		return &tables->hash;
	case DT_SYMTAB:
		return &tables->symbols;
	case DT_STRTAB:
		return &tables->names;
	default:
		return NULL;
	}
}

struct export_tables exports_locate(const struct elf_file *file)
{
	struct export_tables tables = { 0 };
	Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
	size_t segment_count, count = 0;
	const GElf_Phdr *segments = elf_file_segments(file, &segment_count);

	for (size_t i = 0; i < segment_count && !count && is_native(file); i++) {
		size_t size = MIN(segments[i].p_filesz, sizeof(entries));

		if (segments[i].p_type == PT_DYNAMIC &&
		    elf_file_read(file, segments[i].p_offset, entries, size))
			count = size / sizeof(*entries);
	}
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
		uint64_t *table = table_of_tag(&tables, entries[i].d_tag);

		if (table && !elf_file_offset_of(file, entries[i].d_un.d_ptr, table))
			*table = 0;
	}
	return tables;
}

static uint32_t read_word(const struct elf_file *file, uint64_t table, uint64_t index)
{
	uint32_t word;

	return elf_file_read(file, table + index * sizeof(word), &word, sizeof(word)) ? word : 0;
}

static bool defines(const struct elf_file *file, const struct export_tables *tables, uint32_t index,
		    const char *name, struct exported_symbol *out)
{
	char found[LONGEST_EXPORT + 1];
	size_t size = strlen(name) + 1;
	Elf64_Sym symbol;

	if (size > sizeof(found) ||
	    !elf_file_read(file, tables->symbols + index * sizeof(symbol), &symbol,
			   sizeof(symbol)) ||
	    symbol.st_shndx == SHN_UNDEF ||
	    !elf_file_read(file, tables->names + symbol.st_name, found, size) ||
	    memcmp(found, name, size) != 0)
		return false;
	*out = (struct exported_symbol){ symbol.st_value, symbol.st_size };
	return true;
}

static bool look_up_gnu(const struct elf_file *file, const struct export_tables *tables,
			const char *name, struct exported_symbol *out)
{
	struct {
		uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
	} head;
	uint32_t hash = 5381;

	if (!elf_file_read(file, tables->gnu_hash, &head, sizeof(head)) || !head.bucket_count)
		return false;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;

	uint64_t buckets = tables->gnu_hash + sizeof(head) + head.bloom_words * sizeof(uint64_t);
	uint32_t index = read_word(file, buckets, hash % head.bucket_count);

	for (unsigned i = 0; index && index >= head.first_symbol && i < LONGEST_CHAIN;
	     i++, index++) {
		uint32_t entry = read_word(file, buckets,
					   (uint64_t)head.bucket_count + index - head.first_symbol);

		if ((entry | 1) == (hash | 1) && defines(file, tables, index, name, out))
			return true;
		if (entry & 1) /* the last of its chain */
			break;
	}
	return false;
}

static bool look_up_sysv(const struct elf_file *file, const struct export_tables *tables,
			 const char *name, struct exported_symbol *out)
{
	uint64_t bucket_count = read_word(file, tables->hash, 0);
	uint32_t index =
		bucket_count ? read_word(file, tables->hash, 2 + elf_hash(name) % bucket_count) : 0;

	for (unsigned i = 0; index && i < LONGEST_CHAIN; i++) {
		if (defines(file, tables, index, name, out))
			return true;
		index = read_word(file, tables->hash, 2 + bucket_count + index);
	}
	return false;
}

bool exports_lookup(const struct elf_file *file, const struct export_tables *tables,
		    const char *name, struct exported_symbol *out)
{
	if (!tables->symbols || !tables->names)
		return false;
	if (tables->gnu_hash)
		return look_up_gnu(file, tables, name, out);
	return tables->hash && look_up_sysv(file, tables, name, out);
}

bool exports_find(const struct elf_file *file, const char *name, struct exported_symbol *out)
{
	struct export_tables tables = exports_locate(file);

	return exports_lookup(file, &tables, name, out);
}
