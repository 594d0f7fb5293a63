#include "object/object.h"

#include <errno.h>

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
	object->is_wanted = true;
	*out = object;
	return NULL;
}

void object_destroy(struct object *object)
{
	cfi_destroy(object->cfi);
	elf_symbols_destroy(object->symbols);
	gopclntab_destroy(object->gopclntab);
	pooled_file_destroy(object->pooled_debug);
	pooled_file_destroy(object->pooled);
	elf_file_destroy(object->debug_file);
	elf_file_destroy(object->file);
	jit_process_drop(object->jit);
	free(object->managed_names.items);
	free(object);
}

struct error *object_adopt_file(struct object *object, struct elf_file *file,
				struct file_pool *pool, const struct file_origin *origin)
{
	object->file = file;
	object->described.id = *elf_file_id(file);
	object->described.link_bias = elf_file_link_bias(file);
	return elf_file_descriptor(file) < 0
		       ? NULL
		       : pooled_file_create(pool, file, origin, &object->pooled);
}

bool object_remap(struct object *object, const struct file_origin *origin)
{
	return object->pooled ? pooled_file_remap(object->pooled, origin) : object->file != NULL;
}

void object_note_user(struct object *object, uint32_t pid)
{
	if (object->pooled)
		pooled_file_set_user(object->pooled, pid);
}

void object_close_files(struct object *object)
{
	if (object->pooled)
		pooled_file_close(object->pooled);
	if (object->pooled_debug)
		pooled_file_close(object->pooled_debug);
	if (object->jit)
		jit_process_end(object->jit);
	jit_process_drop(TAKE(object->jit));
}

struct elf_file *object_file(struct object *object)
{
	struct recorded_files *files = object->recorded_files;

	if (files && !object->has_sought_file)
		object->file = files->open(files, &object->described);
	object->has_sought_file = true;
	if (object->pooled)
		pooled_file_use(object->pooled);
	return object->file;
}

static struct elf_file *open_live_debug_file(struct object *object, const char *root)
{
	SCOPED(local_files) files = { 0 };
	const struct log_object *described = &object->described;
	struct found_file own = { object->file, described->path };

	if (!error_absent(root_create(root, &files.root)))
		return NULL;

	struct found_file found = local_debug_file(&files, described->path, &described->id, own);

	if (found.path && error_absent(pooled_file_create_beside(
				  object->pooled, found.elf, found.path, &object->pooled_debug)))
		return found.elf;
	elf_file_destroy(found.elf);
	return NULL;
}

struct elf_file *object_debug_file(struct object *object)
{
	struct recorded_files *files = object->recorded_files;
	char root[32];

	if (object->pooled_debug) {
		pooled_file_set_user(object->pooled_debug, pooled_file_user(object->pooled));
		pooled_file_use(object->pooled_debug);
	}
	if (object->has_sought_debug_file || !object_file(object))
		return object->debug_file;
	object->has_sought_debug_file = true;
	if (files && files->open_debug)
		object->debug_file = files->open_debug(files, &object->described, object->file);
	if (!object->pooled)
		return object->debug_file;
	snprintf(root, sizeof(root), "/proc/%u/root", pooled_file_user(object->pooled));
	object->debug_file =
		open_live_debug_file(object, root) ?: open_live_debug_file(object, NULL);
	if (!object->debug_file && object->rule_supplier)
		object->debug_file =
			object->rule_supplier->open(object->rule_supplier, &object->described);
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

static struct error *load_symbols(struct object *object)
{
	AUTO(error) *error = elf_symbols_load(object->file, &object->symbols);

	/* Names that were read while or after the file was rewritten are another program's. */
	object->lacks_symbols =
		error || (object->pooled && pooled_file_was_rewritten(object->pooled));
	return error && error->code == ENOMEM ? TAKE(error) : NULL;
}

struct error *object_find_symbol(struct object *object, uint64_t offset, struct elf_symbol *out)
{
	uint64_t address;

	if (object->jit) {
		struct jit_match match = jit_process_find(object->jit, offset, UINT64_MAX - 1);

		*out = match.verdict == JIT_NAMED ? match.function : (struct elf_symbol){ 0 };
		return NULL;
	}
	if (!object->symbols && !object->lacks_symbols && object->file && object_file(object))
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

struct address_range object_alike(struct object *object, uint64_t offset,
				  const struct elf_symbol *function)
{
	uint64_t address;

	if (!object->symbols || !elf_file_address_of(object->file, offset, &address))
		return (struct address_range){ offset, offset };

	struct address_range alike = elf_symbols_alike(object->symbols, address);
	uint64_t before = MIN(address - alike.start, offset - function->address);
	uint64_t after = MIN(alike.end - address, function->address + function->size - offset);

	return (struct address_range){ offset - before, offset + after };
}
