#include "symbol/object_files.h"

#include <ctype.h>
#include <sys/param.h>

#include "symbol/unpack.h"

void object_files_release(struct object_files *files)
{
	debug_info_destroy(files->dwarf);
	gopclntab_destroy(files->gopclntab);
	for (size_t i = 0; i < COUNT_OF(files->cfi); i++)
		cfi_destroy(files->cfi[i]);
	for (size_t i = 0; i < SYMBOL_TABLES; i++)
		elf_symbols_destroy(files->tables[i]);
	elf_file_destroy(files->mini_debug_info);
	elf_file_destroy(files->debug.elf);
	elf_file_destroy(files->own.elf);
}

static bool has_section(struct found_file file, const char *name)
{
	return file.elf && elf_file_section(file.elf, name, NULL);
}

static bool has_dwarf(struct found_file file)
{
	return has_section(file, ".debug_info") || has_section(file, ".zdebug_info");
}

struct found_file object_files_own(struct object_files *files)
{
	if (!files->has_sought_own)
		files->own = search_object(files->search, files->object);
	files->has_sought_own = true;
	return files->own;
}

struct found_file object_files_separate_debug(struct object_files *files)
{
	if (!files->has_sought_debug && !has_dwarf(object_files_own(files)))
		files->debug = search_debug_file(files->search, files->object, files->own);
	files->has_sought_debug = true;
	return files->debug;
}

struct error *object_files_dwarf(struct object_files *files, struct debug_info **out)
{
	if (!files->has_sought_dwarf) {
		struct found_file file =
			has_dwarf(object_files_separate_debug(files)) ? files->debug : files->own;

		files->has_sought_dwarf = true;
		if (has_dwarf(file))
			TRY(debug_info_open(files->search, file, files->object->path,
					    &files->dwarf));
	}
	*out = files->dwarf;
	return NULL;
}

struct error *object_files_gopclntab(struct object_files *files, const struct gopclntab **out)
{
	if (!files->has_sought_gopclntab && object_files_own(files).elf)
		TRY(gopclntab_open(files->own.elf, &files->gopclntab));
	files->has_sought_gopclntab = true;
	*out = files->gopclntab;
	return NULL;
}

struct elf_file *object_files_with_code(struct object_files *files)
{
	if (object_files_own(files).elf && elf_file_has_code(files->own.elf))
		return files->own.elf;
	if (object_files_separate_debug(files).elf && elf_file_has_code(files->debug.elf))
		return files->debug.elf;
	if (files->own.elf)
		return NULL;
	files->own = search_servers_for_code(files->search, files->object);
	return files->own.elf;
}

/* A debug file keeps no offsets, but linkers put each segment as early as its alignment allows. */
static uint64_t bias_by_layout(const struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	uint64_t offset = 0;

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		if (segment->p_type != PT_LOAD)
			continue;
		offset += (segment->p_vaddr - offset) % MAX(segment->p_align, 1);
		if (segment->p_flags & PF_X)
			return segment->p_vaddr - offset;
		offset += segment->p_memsz;
	}
	return 0;
}

static bool kernel_address(struct object_files *files, struct elf_file *image, uint64_t offset,
			   uint64_t *address)
{
	const char *anchor = files->object->anchor;

	/* Without an anchor, offsets are addresses. Giving --vmlinux says that KASLR was off. */
	if (!*anchor)
		return files->search->options.vmlinux && files->own.elf;
	if (!files->anchor_address)
		files->anchor_address = elf_symbol_value(image, anchor) ?: UINT64_MAX;
	if (files->anchor_address == UINT64_MAX)
		return false;
	*address = files->anchor_address + offset;
	return true;
}

bool object_files_address(struct object_files *files, uint64_t offset, uint64_t *address)
{
	const struct log_object *object = files->object;
	struct elf_file *file =
		object_files_own(files).elf ?: object_files_separate_debug(files).elf;

	*address = offset + object->link_bias;
	if (!file || object->kind == LOG_OBJECT_MODULE)
		return file;
	if (object->kind == LOG_OBJECT_KERNEL)
		return kernel_address(files, file, offset, address);
	/* strip may have moved the code within the file, so the recorded bias goes first. */
	if (object->link_bias && object->link_bias != elf_file_link_bias(file))
		return true;
	if (elf_file_has_code(file))
		return elf_file_address_of(file, offset, address);
	if (!object->link_bias)
		*address = offset + bias_by_layout(file);
	return true;
}

/* A debug file's table is the fullest, but only the object's own file has the PLT. */
static struct elf_file *file_for_table(struct object_files *files, size_t index)
{
	bool is_stripped = !has_section(object_files_own(files), ".symtab");

	if (index == 0)
		return is_stripped ? object_files_separate_debug(files).elf : files->own.elf;
	if (index == 1)
		return is_stripped ? files->own.elf : object_files_separate_debug(files).elf;
	if (files->own.elf)
		files->mini_debug_info = unpack_mini_debug_info(files->own.elf);
	return files->mini_debug_info;
}

struct error *object_files_table(struct object_files *files, size_t index,
				 const struct elf_symbols **out)
{
	struct elf_file *file =
		files->has_sought_table[index] ? NULL : file_for_table(files, index);

	files->has_sought_table[index] = true;
	if (file)
		TRY(elf_symbols_load(file, &files->tables[index]));
	*out = files->tables[index];
	return NULL;
}

struct error *object_files_find(struct object_files *files, uint64_t address,
				struct elf_symbol *out)
{
	out->name = NULL;
	for (size_t i = 0; i < SYMBOL_TABLES; i++) {
		const struct elf_symbols *table;

		TRY(object_files_table(files, i, &table));
		if (table && elf_symbols_find(table, address, out))
			break;
	}
	return NULL;
}

struct error *object_files_find_range(struct object_files *files, uint64_t address,
				      struct elf_symbol *out)
{
	struct elf_file *sources[] = { object_files_own(files).elf,
				       object_files_separate_debug(files).elf };

	*out = (struct elf_symbol){ 0 };
	for (size_t i = 0; i < COUNT_OF(sources) && !out->size; i++) {
		/* The entries of a module lack their relocations. */
		if (!sources[i] || elf_file_header(sources[i])->e_type == ET_REL)
			continue;
		if (!files->cfi[i])
			TRY(cfi_create(sources[i], &files->cfi[i]));
		TRY(cfi_find_function(files->cfi[i], address, &out->address, &out->size));
	}
	return NULL;
}

/* A name such as __libc_malloc or _IO_puts, behind which a library defines a public function. */
static bool is_internal(const char *name)
{
	return name[0] == '_' && (name[1] == '_' || (isupper(name[1]) && isupper(name[2]) &&
						     name[1] != 'Z' && name[1] != 'R'));
}

/* Another name of function's: the wanted one or, if that is NULL, any that is not internal. */
static const char *find_alias(const struct object_files *files, const struct elf_symbol *function,
			      const char *wanted)
{
	const char *name;

	for (size_t i = 0; i < SYMBOL_TABLES; i++)
		for (size_t position = 0;
		     files->tables[i] &&
		     elf_symbols_next_alias(files->tables[i], function->address, &position, &name);)
			if (strcmp(name, function->name) != 0 && !is_internal(name) &&
			    (!wanted || strcmp(name, wanted) == 0))
				return name;
	return NULL;
}

bool object_files_may_be_folded(const struct object_files *files, const struct elf_symbol *function)
{
	return find_alias(files, function, NULL);
}

void object_files_prefer_alias(const struct object_files *files, const char *name,
			       struct elf_symbol *function)
{
	function->name = find_alias(files, function, name) ?: function->name;
}
