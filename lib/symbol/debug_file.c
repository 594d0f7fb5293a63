#include "symbol/debug_file.h"

#include <errno.h>

static const char *const section_names[DEBUG_SECTIONS] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",
	[DEBUG_STR] = "str",	       [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_LINE] = "line",	       [DEBUG_LINE_STR] = "line_str",
	[DEBUG_ADDR] = "addr",	       [DEBUG_CU_INDEX] = "cu_index",
	[DEBUG_TU_INDEX] = "tu_index", [DEBUG_RANGES] = "ranges",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_ARANGES] = "aranges",
};

static uint8_t *section_bytes(struct debug_file *file, enum debug_section section)
{
	struct packed_section *packed = &file->sections[section].packed;

	if (file->whole != file) {
		uint8_t *bytes = section_bytes(file->whole, section);

		return bytes && section == DEBUG_INFO ? bytes + file->view_offset : bytes;
	}
	if (file->sections[section].bytes || !packed->size)
		return file->sections[section].bytes;
	errno = 0;
	file->sections[section].bytes = unpack_section(file->elf, packed);
	if (!file->sections[section].bytes) {
		local_files_warn_if_short(file->files);
		packed->size = 0;
	}
	return file->sections[section].bytes;
}

static Dwarf_Small pointer_size(void *object)
{
	const struct debug_file *file = object;

	return elf_file_header(file->elf)->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static Dwarf_Unsigned section_count(void *object)
{
	return DEBUG_LINE;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_number;
#else
typedef Dwarf_Half section_number;
#endif

static int load_section(void *object, section_number number, Dwarf_Small **bytes, int *error)
{
	if (number == DEBUG_NOTHING)
		return DW_DLV_NO_ENTRY;
	*bytes = section_bytes(object, number);
	if (!*bytes)
		*error = DW_DLE_MDE;
	return *bytes ? DW_DLV_OK : DW_DLV_ERROR;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR

static Dwarf_Small little_endian(void *object)
{
	return DW_END_little;
}

static int describe_section(void *object, section_number number, Dwarf_Obj_Access_Section_a *out,
			    int *error)
{
	const struct debug_file *file = object;

	*out = (Dwarf_Obj_Access_Section_a){ .as_name = file->sections[number].name,
					     .as_type = SHT_PROGBITS,
					     .as_size = file->sections[number].packed.size };
	return DW_DLV_OK;
}

/* libdwarf checks lengths against this, so it counts the sections as unpacked. */
static Dwarf_Unsigned file_size(void *object)
{
	const struct debug_file *file = object;
	uint64_t size = sizeof(Elf64_Ehdr);

	for (size_t i = 0; i < DEBUG_SECTIONS; i++)
		size += file->sections[i].packed.size;
	return size;
}

static const Dwarf_Obj_Access_Methods_a methods = {
	describe_section, little_endian, pointer_size, pointer_size,
	file_size,	  section_count, load_section,
};

static void finish(struct debug_file *file)
{
	dwarf_object_finish(file->handle);
}

#else

static Dwarf_Endianness little_endian(void *object)
{
	return DW_OBJECT_LSB;
}

static int describe_section(void *object, section_number number, Dwarf_Obj_Access_Section *out,
			    int *error)
{
	const struct debug_file *file = object;

	*out = (Dwarf_Obj_Access_Section){ .name = file->sections[number].name,
					   .type = SHT_PROGBITS,
					   .size = file->sections[number].packed.size };
	return DW_DLV_OK;
}

static const Dwarf_Obj_Access_Methods methods = {
	describe_section, little_endian, pointer_size, pointer_size, section_count, load_section,
};

static void finish(struct debug_file *file)
{
	dwarf_object_finish(file->handle, &file->error);
}

#endif

static void find_sections(struct debug_file *file)
{
	for (size_t i = DEBUG_INFO; i < DEBUG_SECTIONS; i++) {
		char *name = file->sections[i].name;

		snprintf(name, sizeof(file->sections[i].name), ".debug_%s%s", section_names[i],
			 file->is_split && i != DEBUG_CU_INDEX && i != DEBUG_TU_INDEX ? ".dwo"
										      : "");
		if (!unpack_find_section(file->elf, name, &file->sections[i].packed))
			*name = 0;
	}
}

/* Takes file, and returns it or NULL. */
static struct debug_file *start(struct debug_file *file)
{
	file->access = (debug_access){ file, &methods };
	/* Everything is freed by hand, which spares libdwarf much of its bookkeeping. */
	dwarf_set_de_alloc_flag(0);
	if (elf_file_header(file->elf)->e_ident[EI_DATA] == ELFDATA2LSB &&
	    debug_ok(file, dwarf_object_init_b(&file->access, NULL, NULL, DW_GROUPNUMBER_ANY,
					       &file->handle, &file->error)))
		return file;
	file->handle = NULL;
	debug_file_destroy(file);
	return NULL;
}

struct debug_file *debug_file_open(struct local_files *files, struct elf_file *elf,
				   enum debug_file_kind kind)
{
	AUTO(elf_file) *owned = kind == DEBUG_FILE_BORROWED ? NULL : elf;
	struct debug_file *file = elf ? calloc(1, sizeof(*file)) : NULL;

	if (elf && !file)
		local_files_warn_if_short(files);
	if (!file)
		return NULL;
	file->files = files;
	file->whole = file;
	file->elf = elf;
	file->owns_elf = TAKE(owned);
	file->is_split = kind == DEBUG_FILE_SPLIT;
	find_sections(file);
	return start(file);
}

struct debug_file *debug_file_open_view(struct debug_file *whole, uint64_t offset)
{
	struct cursor info = debug_file_cursor(whole, DEBUG_INFO, offset);
	size_t before = info.left;
	unsigned offset_size;

	if (debug_cursor_table(&info, &offset_size).failed)
		return NULL;

	struct debug_file *view = malloc(sizeof(*view));

	if (!view) {
		local_files_warn_if_short(whole->files);
		return NULL;
	}
	*view = *whole;
	view->handle = NULL;
	view->owns_elf = false;
	view->view_offset = offset;
	view->sections[DEBUG_INFO].packed.size = before - info.left;
	return start(view);
}

void debug_file_destroy(struct debug_file *file)
{
	if (!file)
		return;
	if (file->handle)
		finish(file);
	for (size_t i = 0; i < DEBUG_SECTIONS && file->whole == file; i++)
		free(file->sections[i].bytes);
	if (file->owns_elf)
		elf_file_destroy(file->elf);
	free(file);
}

bool debug_ok(struct debug_file *file, int status)
{
	if (file->error)
		dwarf_dealloc_error(file->handle, TAKE(file->error));
	return status == DW_DLV_OK;
}

struct cursor debug_file_cursor(struct debug_file *file, enum debug_section section,
				uint64_t offset)
{
	const uint8_t *bytes = section_bytes(file, section);
	struct cursor cursor = cursor_over(bytes, file->sections[section].packed.size);

	if (!bytes)
		cursor_fail(&cursor);
	cursor_bytes(&cursor, offset);
	return cursor;
}

const char *debug_file_text(struct debug_file *file, enum debug_section section, uint64_t offset)
{
	struct cursor text = debug_file_cursor(file, section, offset);

	return cursor_string(&text);
}

struct cursor debug_cursor_table(struct cursor *section, unsigned *offset_size)
{
	uint32_t length = cursor_u32(section);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_part(section, length == UINT32_MAX ? cursor_u64(section) : length);
}
