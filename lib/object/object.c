#include "object/object.h"

#include <errno.h>

#include "base/clock.h"
#include "symbol/local_files.h"

struct error *object_create(const struct log_object *described, struct object **out)
{
	const char *anchor = described->anchor ? described->anchor : "";
	size_t path_size = strlen(described->path) + 1;
	size_t anchor_size = strlen(anchor) + 1;
	struct object *object;

	TRY_ALLOC(object = calloc(1, sizeof(*object) + path_size + anchor_size));
	object->described = *described;
	object->described.path = memcpy(object->text, described->path, path_size);
	object->described.anchor = memcpy(object->text + path_size, anchor, anchor_size);
	object->jit_home.folder_fd = -1;
	object->is_wanted = true;
	*out = object;
	return NULL;
}

void object_destroy(struct object *object)
{
	cfi_destroy(object->cfi);
	elf_symbols_destroy(object->symbols);
	gopclntab_destroy(object->gopclntab);
	elf_file_destroy(object->debug_file);
	elf_file_destroy(object->file);
	jit_map_destroy(object->jit_map);
	cleanup_close(&object->jit_home.folder_fd);
	free(object);
}

void object_adopt_file(struct object *object, struct elf_file *file)
{
	object->file = file;
	if (elf_file_descriptor(file) >= 0)
		fstat(elf_file_descriptor(file), &object->status);
	object->described.id = *elf_file_id(file);
	object->described.link_bias = elf_file_link_bias(file);
}

bool object_was_rewritten(const struct object *object)
{
	struct stat now;

	return object->status.st_ino && fstat(elf_file_descriptor(object->file), &now) == 0 &&
	       (now.st_size != object->status.st_size ||
		timespec_ns(now.st_mtim) != timespec_ns(object->status.st_mtim));
}

struct elf_file *object_file(struct object *object)
{
	struct recorded_files *files = object->recorded_files;

	if (files && !object->has_sought_file)
		object->file = files->open(files, &object->described);
	object->has_sought_file = true;
	return object->file;
}

static struct elf_file *find_debug_file(struct object *object, const char *root)
{
	SCOPED(local_files) files = { 0 };
	const struct log_object *described = &object->described;
	struct found_file own = { object->file, described->path };

	if (!error_absent(root_create(root, &files.root)))
		return NULL;
	return local_debug_file(&files, described->path, &described->id, own).elf;
}

struct elf_file *object_debug_file(struct object *object)
{
	struct recorded_files *files = object->recorded_files;
	char root[32];

	if (object->has_sought_debug_file || !object_file(object))
		return object->debug_file;
	object->has_sought_debug_file = true;
	snprintf(root, sizeof(root), "/proc/%u/root", object->mapper_tid);
	if (!files)
		object->debug_file = find_debug_file(object, root) ?: find_debug_file(object, NULL);
	else if (files->open_debug)
		object->debug_file = files->open_debug(files, &object->described, object->file);
	return object->debug_file;
}

struct error *object_gopclntab(struct object *object, struct gopclntab **out)
{
	if (object_file(object) && !object->has_sought_gopclntab) {
		object->has_sought_gopclntab = true;
		TRY(gopclntab_open(object->file, &object->gopclntab));
	}
	*out = object->gopclntab;
	return NULL;
}

struct error *object_cfi(struct object *object, struct cfi **out)
{
	if (object_file(object) && !object->cfi)
		TRY(cfi_create(object->file, &object->cfi));
	*out = object->cfi;
	return NULL;
}

bool object_read_code(struct object *object, uint64_t offset, struct code_window *code)
{
	if (!object_file(object))
		return false;
	return elf_file_read(object->file, offset - CODE_WINDOW_BYTES, code->bytes,
			     sizeof(code->bytes));
}

static struct error *load_symbols(struct object *object)
{
	AUTO(error) *error = elf_symbols_load(object->file, &object->symbols);

	/* Names that were read while or after the file was rewritten are another program's. */
	object->lacks_symbols = error || object_was_rewritten(object);
	return error && error->code == ENOMEM ? TAKE(error) : NULL;
}

struct error *object_find_symbol(struct object *object, uint64_t offset, struct elf_symbol *out)
{
	uint64_t address;

	if (object->jit_map && jit_map_find(object->jit_map, offset, out))
		return NULL;
	if (object->file && !object->symbols && !object->lacks_symbols)
		TRY(load_symbols(object));
	if (object->file && !object->lacks_symbols &&
	    elf_file_address_of(object->file, offset, &address) &&
	    elf_symbols_find(object->symbols, address, out))
		out->address -= address - offset;
	else
		out->name = NULL;
	return NULL;
}

struct error *object_find_function(struct object *object, uint64_t offset, struct elf_symbol *out)
{
	uint64_t address, start, size;
	struct cfi *cfi;

	TRY(object_find_symbol(object, offset, out));
	if (out->name || !object->file || object->lacks_symbols ||
	    !elf_file_address_of(object->file, offset, &address))
		return NULL;
	TRY(object_cfi(object, &cfi));
	TRY(cfi_find_function(cfi, address, &start, &size));
	if (size)
		*out = (struct elf_symbol){ start - (address - offset), size, "" };
	return NULL;
}

struct error *object_refresh_jit(struct object *object)
{
	int fd = object->jit_map ? -1 : jit_home_open_map(&object->jit_home, object->started_ns);

	if (fd >= 0)
		TRY(jit_map_create(fd, &object->jit_map));

	/* A map that cannot be read costs its names, and must not cost the recording. */
	if (object->jit_map)
		error_destroy(jit_map_refresh(object->jit_map));
	return NULL;
}
