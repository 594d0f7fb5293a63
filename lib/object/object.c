#include "object/object.h"

#include <errno.h>

#include "base/clock.h"

/* The start-up code of loaders and of musl has no rules, and is no longer than this. */
enum {
	ENTRY_CODE_BYTES = 160
};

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

static struct elf_file *file_of(struct object *object)
{
	struct recorded_files *files = TAKE(object->unopened_in);

	if (files)
		object->file = files->open(files, &object->described);
	return object->file;
}

bool object_read_code(struct object *object, uint64_t offset, struct code_window *code)
{
	if (!file_of(object))
		return false;
	return elf_file_read(object->file, offset - CODE_WINDOW_BYTES, code->bytes,
			     sizeof(code->bytes));
}

static struct error *is_entry_code(struct object *object, uint64_t address, bool *out)
{
	uint64_t entry = elf_file_header(object->file)->e_entry;
	const struct rule *rule = NULL;

	*out = entry && address - entry < ENTRY_CODE_BYTES;
	if (*out)
		TRY(cfi_find(object->cfi, entry, &rule));
	*out &= !rule;
	return NULL;
}

struct error *object_describe_site(const struct arch *arch, bool is_return, struct site *site)
{
	struct object *object = site->object;
	struct code_window code;
	uint64_t address;
	bool is_entry;

	site->rule = NULL;
	site->kind = object->described.kind == LOG_OBJECT_JIT ? SITE_GENERATED : SITE_FILE;
	if (!arch || !file_of(object) ||
	    elf_file_header(object->file)->e_machine != arch->elf_machine ||
	    !elf_file_address_of(object->file, site->offset - is_return, &address))
		return NULL;
	if (!object->cfi)
		TRY(cfi_create(object->file, &object->cfi));
	TRY(cfi_find(object->cfi, address, &site->rule));

	/* The instruction before the vdso's trampoline may be another function's last. */
	bool may_be_trampoline = !site->rule || object->described.kind == LOG_OBJECT_VDSO;

	if ((site->rule && site->rule->is_signal) ||
	    (may_be_trampoline && object_read_code(object, site->offset, &code) &&
	     arch->is_signal_return(&code)))
		site->kind = SITE_SIGNAL_RETURN;
	if (site->rule || site->kind != SITE_FILE)
		return NULL;
	TRY(is_entry_code(object, address, &is_entry));
	if (is_entry)
		site->kind = SITE_ENTRY;
	else if (!is_return && elf_is_in_plt(object->file, address))
		site->kind = SITE_STUB;
	return NULL;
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
