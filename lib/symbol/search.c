#include "symbol/search.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/text.h"
#include "symbol/unpack.h"

#define DELETED " (deleted)"

struct error *search_create(const struct symbolizer_options *options, struct search *out)
{
	const char *modules = options->module_directory;

	*out = (struct search){ .options = *options, .servers.messages = options->messages };
	TRY(root_create(options->sysroot, &out->root));

	AUTO_CLOSE int fd = modules ? open(modules, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (modules && fd < 0)
		return error_hint(error_system(errno, "cannot look for modules in '%s'", modules),
				  "name a folder such as /lib/modules/VERSION");
	return NULL;
}

void search_release(struct search *search)
{
	root_release(&search->root);
	debuginfod_release(&search->servers);
	arena_release(&search->paths);
}

struct found_file search_path(struct search *search, const char *format, ...)
{
	struct found_file found = { 0 };
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(path, sizeof(path), format, arguments);

	va_end(arguments);
	if (length < PATH_MAX)
		found.elf = unpack_elf_file(root_open_file(&search->root, path));
	if (found.elf)
		found.path = arena_strdup(&search->paths, path);
	return found;
}

/* Keeps the file if it is of that build, and tells whether it did. */
static bool keep_if_same(struct found_file *found, const struct object_id *id)
{
	if (found->elf && !object_id_equal(elf_file_id(found->elf), id)) {
		elf_file_destroy(found->elf);
		*found = (struct found_file){ 0 };
	}
	return found->elf;
}

char *search_build_id_path(const struct object_id *id, const char *suffix)
{
	struct object_id_text hex = object_id_hex(id);

	return text_format(DEBUG_FOLDER "/.build-id/%.2s/%s%s", hex.text, hex.text + 2, suffix);
}

static struct found_file by_id(struct search *search, const struct object_id *id,
			       const char *suffix)
{
	AUTO_FREE char *path = id->size ? search_build_id_path(id, suffix) : NULL;
	struct found_file found = { 0 };

	if (path)
		found = search_path(search, "%s", path);
	/* A sysroot may also keep the tree at its top. */
	if (path && !keep_if_same(&found, id) && search->root.sysroot)
		found = search_path(search, "%s", path + strlen(DEBUG_FOLDER));
	keep_if_same(&found, id);
	return found;
}

static struct found_file from_servers(struct search *search, enum debuginfod_kind kind,
				      const struct object_id *id, const char *name)
{
	struct found_file found = { unpack_elf_file(
		debuginfod_fetch(&search->servers, kind, id, name)) };

	keep_if_same(&found, id);
	return found;
}

struct module_name search_module_name(const char *path)
{
	const char *first = basename(path) + (*path == '[' && !strchr(path, '/'));
	struct module_name name = { 0 };

	for (size_t i = 0; i < sizeof(name.text) - 1 && !strchr(".]", first[i]); i++)
		name.text[i] = first[i] == '-' ? '_' : first[i];
	return name;
}

/* The first module of that name in the tree, or the first with the right id if that is known. */
static struct found_file in_module_folder(struct search *search, const struct log_object *object)
{
	char *folders[] = { (char *)search->options.module_directory, NULL };
	FTS *walk =
		fts_open(folders, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	struct module_name wanted = search_module_name(object->path);
	struct found_file found = { 0 };
	bool is_right = false;

	for (FTSENT *entry; walk && !is_right && (entry = fts_read(walk));) {
		if (!strstr(entry->fts_name, ".ko") ||
		    strcmp(search_module_name(entry->fts_name).text, wanted.text) != 0)
			continue;

		struct elf_file *file =
			unpack_elf_file(root_open_file(&ROOT_OF_HOST, entry->fts_path));

		if (!file)
			continue;
		elf_file_destroy(found.elf);
		found.elf = file;
		is_right = object->id.kind == OBJECT_ID_NONE ||
			   object_id_equal(elf_file_id(file), &object->id);
	}
	if (walk)
		fts_close(walk);
	return found;
}

static struct found_file own_vdso(const struct log_object *object)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct found_file found = { 0 };

	/* The section headers come last in the image. */
	if (header && header->e_ident[EI_CLASS] == ELFCLASS64)
		error_absent(elf_file_from_memory(
			header, header->e_shoff + header->e_shnum * header->e_shentsize,
			&found.elf));
	keep_if_same(&found, &object->id);
	return found;
}

static struct found_file at_own_path(struct search *search, const struct log_object *object)
{
	const char *path = object->path;
	int length = (int)strlen(path);
	int kept = length - (int)strlen(DELETED);

	if (*path != '/')
		return (struct found_file){ 0 };
	/* Only an id can show that what has taken a deleted file's place is the same. */
	if (kept > 0 && strcmp(path + kept, DELETED) == 0 && object->id.kind != OBJECT_ID_NONE)
		length = kept;

	struct found_file found = search_path(search, "%.*s", length, path);

	/* The device may have merged /usr where its sysroot has not. */
	if (!found.elf && search->root.sysroot && text_starts_with(path, "/usr/"))
		found = search_path(search, "%.*s", length - 4, path + 4);
	return found;
}

static struct found_file first_candidate(struct search *search, const struct log_object *object)
{
	const struct symbolizer_options *options = &search->options;

	if (object->kind == LOG_OBJECT_KERNEL && options->vmlinux)
		return (struct found_file){ unpack_elf_file(
			root_open_file(&ROOT_OF_HOST, options->vmlinux)) };
	if (object->kind == LOG_OBJECT_MODULE && options->module_directory)
		return in_module_folder(search, object);
	if (object->kind == LOG_OBJECT_VDSO && !options->sysroot)
		return own_vdso(object);
	return at_own_path(search, object);
}

static void warn_of_other_build(struct search *search, const struct log_object *object,
				const struct object_id *found, const char *path)
{
	const char *sysroot = path && search->root.sysroot ? search->root.sysroot : "";

	/* The id that the recorder gives a file which was gone or replaced before it could look. */
	if (object->id.size == 1) {
		notice(search->options.messages, "not using %s%s: it may not be the build that ran",
		       sysroot, path ?: object->path);
		return;
	}
	if (!path)
		path = object->kind == LOG_OBJECT_KERNEL ? search->options.vmlinux : object->path;
	notice(search->options.messages,
	       "not using %s%s: it is another build (%s %.16s was recorded, it has %.16s)", sysroot,
	       path, object->id.kind == OBJECT_ID_BUILD ? "build id" : "code hash",
	       object_id_hex(&object->id).text, found->size ? object_id_hex(found).text : "none");
}

struct found_file search_object(struct search *search, const struct log_object *object)
{
	struct found_file found = first_candidate(search, object);
	const char *path = found.path;

	if (object->id.kind == OBJECT_ID_NONE) {
		if (found.path && !search->has_warned_of_no_id)
			notice(search->options.messages,
			       "the recording has no build id for %s, and maybe others: "
			       "their names are right only if the files have not changed",
			       object->path);
		search->has_warned_of_no_id |= !!found.path;
		return found;
	}

	bool had_candidate = found.elf;
	struct object_id other = found.elf ? *elf_file_id(found.elf) : object->id;

	if (!keep_if_same(&found, &object->id))
		found = by_id(search, &object->id, "");
	if (had_candidate && !found.elf && object->id.size)
		warn_of_other_build(search, object, &other, path);
	return found;
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uint8_t bytes[1 << 16];
	uint32_t checksum = 0;
	off_t offset = 0;

	for (ssize_t got;
	     (got = pread(elf_file_descriptor(file), bytes, sizeof(bytes), offset)) > 0;
	     offset += got)
		checksum = libdeflate_crc32(checksum, bytes, got);
	return offset && checksum == wanted;
}

static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

static struct found_file by_debug_link(struct search *search, const char *path,
				       struct elf_file *own)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_FOLDER, "" } };
	const Elf_Data *data =
		elf_file_section_data(own, elf_file_section(own, ".gnu_debuglink", NULL));
	struct cursor link = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	const char *name = cursor_string(&link);

	cursor_bytes(&link, link.left % 4);

	uint32_t checksum = cursor_u32(&link);
	const struct object_id *id = elf_file_id(own);

	if (elf_file_header(own)->e_ident[EI_DATA] == ELFDATA2MSB)
		checksum = __builtin_bswap32(checksum);
	for (size_t i = 0; i < COUNT_OF(places) && !link.failed; i++) {
		struct found_file found =
			search_path(search, "%s%.*s%s%s", places[i][0], folder_length(path), path,
				    places[i][1], name);

		if (!found.elf)
			continue;
		/* A link to a file of the same name first finds the stripped file itself. */
		if (found.path && strcmp(found.path, path) != 0) {
			if (id->kind == OBJECT_ID_BUILD
				    ? object_id_equal(elf_file_id(found.elf), id)
				    : has_checksum(found.elf, checksum))
				return found;
			notice(search->options.messages,
			       "not using %s%s: it is the debug file of another build",
			       search->root.sysroot ? search->root.sysroot : "", found.path);
		}
		elf_file_destroy(found.elf);
	}
	return (struct found_file){ 0 };
}

struct found_file search_debug_file(struct search *search, const struct log_object *object,
				    struct found_file own)
{
	const struct object_id *id = own.elf ? elf_file_id(own.elf) : &object->id;
	struct found_file found = by_id(search, id, ".debug");

	if (!found.elf && own.path)
		found = by_debug_link(search, *object->path == '/' ? object->path : own.path,
				      own.elf);
	if (found.elf || id->kind != OBJECT_ID_BUILD)
		return found;
	if (*object->path == '/')
		found = search_path(search, DEBUG_FOLDER "%s.debug", object->path);
	if (*object->path == '/' && !keep_if_same(&found, id))
		found = search_path(search, DEBUG_FOLDER "%s", object->path);
	if (!keep_if_same(&found, id))
		found = from_servers(search, DEBUGINFOD_DEBUG_FILE, id, basename(object->path));
	return found;
}

struct found_file search_servers_for_code(struct search *search, const struct log_object *object)
{
	return from_servers(search, DEBUGINFOD_CODE_FILE, &object->id, basename(object->path));
}

struct found_file search_shared_dwarf(struct search *search, struct found_file debug)
{
	const Elf_Data *data = elf_file_section_data(
		debug.elf, elf_file_section(debug.elf, ".gnu_debugaltlink", NULL));
	struct cursor link = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	const char *name = cursor_string(&link);
	struct object_id id = { OBJECT_ID_BUILD, MIN(link.left, OBJECT_ID_LONGEST) };
	struct found_file found = { 0 };

	if (!id.size)
		return found;
	memcpy(id.bytes, link.at, id.size);
	if (*name == '/')
		found = search_path(search, "%s", name);
	else if (debug.path)
		found = search_path(search, "%.*s%s", folder_length(debug.path), debug.path, name);
	if (!keep_if_same(&found, &id))
		found = by_id(search, &id, ".debug");
	if (!found.elf)
		found = from_servers(search, DEBUGINFOD_DEBUG_FILE, &id, basename(name));
	return found;
}
