#include "elf/file.h"

#include "base/array.h"
#include "elf/identity.h"

enum {
	MOST_SEGMENTS = 4096,
	LARGEST_CHUNK_BYTES = 1 << 30
};

struct elf_file {
	struct elf_bytes bytes;
	Elf *handle;
	bool has_lent_data;   /* callers may hold pointers into handle */
	ARRAY(Elf *) lenders; /* earlier handles of which that was true */
	GElf_Ehdr header;
	ARRAY(GElf_Phdr) segments;
	struct object_id id;
	bool has_id;
	bool has_code;
};

static const GElf_Phdr *first_code_segment(const struct elf_file *file)
{
	ARRAY_EACH(segment, &file->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			return segment;
	return NULL;
}

static bool holds_code(const struct elf_file *file)
{
	const GElf_Phdr *segment = first_code_segment(file);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->handle, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_size)
			return header.sh_type != SHT_NOBITS;
	return segment && segment->p_filesz;
}

static struct error *read_headers(struct elf_file *file)
{
	size_t count;

	if (!file->handle || elf_kind(file->handle) != ELF_K_ELF ||
	    !gelf_getehdr(file->handle, &file->header))
		return error_create("not an ELF file");
	if (elf_getphdrnum(file->handle, &count) != 0 || count > MOST_SEGMENTS)
		return error_create("its program headers are damaged");
	TRY(ARRAY_RESIZE(&file->segments, count));
	for (size_t i = 0; i < count; i++)
		if (!gelf_getphdr(file->handle, (int)i, &file->segments.items[i]))
			return error_create("its program headers are cut short");
	file->has_code = holds_code(file);
	return NULL;
}

struct error *elf_file_open(int fd, struct elf_file **out)
{
	AUTO_CLOSE int owned = fd;
	AUTO(elf_file) *file = NULL;

	TRY_ALLOC(file = calloc(1, sizeof(*file)));
	file->bytes.fd = take_fd(&owned);
	elf_version(EV_CURRENT);
	file->handle = elf_begin(fd, ELF_C_READ, NULL);
	TRY(read_headers(file));
	*out = TAKE(file);
	return NULL;
}

/* Takes ownership of image, which is NULL if memory has run out. */
static struct error *open_image(char *image, size_t size, struct elf_file **out)
{
	AUTO_FREE char *owned = image;
	AUTO(elf_file) *file = NULL;

	TRY_ALLOC(image);
	TRY_ALLOC(file = calloc(1, sizeof(*file)));
	*file = (struct elf_file){ { -1, TAKE(owned), size } };
	elf_version(EV_CURRENT);
	file->handle = elf_memory(file->bytes.image, size);
	TRY(read_headers(file));
	*out = TAKE(file);
	return NULL;
}

struct error *elf_file_from_memory(const void *image, size_t size, struct elf_file **out)
{
	char *copy = malloc(MAX(size, 1));

	if (copy && size)
		memcpy(copy, image, size);
	return open_image(copy, size, out);
}

struct error *elf_file_load(int fd, uint64_t offset, uint64_t size, struct elf_file **out)
{
	AUTO_FREE char *image = malloc(MAX(size, 1));

	if (image && !elf_bytes_read(&(struct elf_bytes){ fd }, offset, image, size))
		return error_create("it is cut short");
	return open_image(TAKE(image), size, out);
}

void elf_file_destroy(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->handle);
	ARRAY_EACH(lender, &file->lenders)
		elf_end(*lender);
	free(file->lenders.items);
	cleanup_close(&file->bytes.fd);
	free(file->bytes.image);
	free(file->segments.items);
	free(file);
}

void elf_file_close_descriptor(struct elf_file *file)
{
	elf_cntl(file->handle, ELF_C_FDDONE);
	close(take_fd(&file->bytes.fd));
}

/* libelf cannot be given another descriptor. */
struct error *elf_file_reopen(struct elf_file *file, int fd)
{
	AUTO_CLOSE int owned = fd;

	TRY(ARRAY_RESERVE(&file->lenders, file->lenders.count + 1));

	Elf *handle = elf_begin(fd, ELF_C_READ, NULL);

	if (!handle)
		return error_create("not an ELF file");
	if (file->has_lent_data)
		file->lenders.items[file->lenders.count++] = file->handle;
	else
		elf_end(file->handle);
	file->has_lent_data = false;
	file->handle = handle;
	file->bytes.fd = take_fd(&owned);
	return NULL;
}

Elf *elf_file_handle(const struct elf_file *file)
{
	return file->handle;
}

int elf_file_descriptor(const struct elf_file *file)
{
	return file->bytes.fd;
}

const GElf_Ehdr *elf_file_header(const struct elf_file *file)
{
	return &file->header;
}

const GElf_Phdr *elf_file_segments(const struct elf_file *file, size_t *count)
{
	*count = file->segments.count;
	return file->segments.items;
}

bool elf_file_has_code(const struct elf_file *file)
{
	return file->has_code;
}

const struct object_id *elf_file_id(struct elf_file *file)
{
	if (!file->has_id)
		file->id = elf_identify(&(struct elf_layout){
			file->handle, &file->bytes, &file->header, file->segments.items,
			file->segments.count, file->has_code });
	file->has_id = true;
	return &file->id;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	ARRAY_EACH(segment, &file->segments)
		if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	ARRAY_EACH(segment, &file->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	return false;
}

uint64_t elf_file_link_bias(const struct elf_file *file)
{
	const GElf_Phdr *segment = first_code_segment(file);

	return segment ? segment->p_vaddr - segment->p_offset : 0;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (elf_getshdrstrndx(file->handle, &names) == 0)
		name = elf_strptr(file->handle, names, header->sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unwanted;

	if (!header)
		header = &unwanted;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->handle, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    header->sh_size && strcmp(elf_file_section_name(file, header), name) == 0)
			return section;
	return NULL;
}

const Elf_Data *elf_file_section_data(struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header))
		return NULL;
	if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
		return NULL;

	const Elf_Data *data = elf_getdata(section, NULL);

	file->has_lent_data = true;
	return data && data->d_buf ? data : NULL;
}

const Elf_Data *elf_file_chunk(struct elf_file *file, uint64_t offset, uint64_t size, Elf_Type type)
{
	file->has_lent_data = true;
	return size && size <= LARGEST_CHUNK_BYTES
		       ? elf_getdata_rawchunk(file->handle, (int64_t)offset, size, type)
		       : NULL;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	return elf_bytes_read(&file->bytes, offset, bytes, size);
}
