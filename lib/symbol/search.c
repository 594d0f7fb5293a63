#include "symbol/search.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/text.h"
#include "elf/embedded.h"
#include "elf/identity.h"
#include "elf/vdso.h"
#include "symbol/unpack.h"

#define DELETED " (deleted)"

struct error *search_create(const struct symbolizer_options *options, struct search *out)
{
	const char *modules = options->module_directory;

	*out = (struct search){
		.options = *options,
		.local = { .messages = options->messages,
			   .unpack = unpack_elf_file,
			   .crc32 = libdeflate_crc32 },
		.servers.messages = options->messages,
	};
	TRY(root_create(options->sysroot, &out->local.root));
	if (options->folders.count)
		TRY(symbol_trees_create(&options->folders, &out->local.trees));

	AUTO_CLOSE int fd = modules ? open(modules, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (modules && fd < 0)
		return error_hint(error_system(errno, "cannot look for modules in '%s'", modules),
				  "name a folder such as /lib/modules/VERSION");
	return NULL;
}

void search_release(struct search *search)
{
	local_files_release(&search->local);
	debuginfod_release(&search->servers);
}

static struct found_file from_servers(struct search *search, enum debuginfod_kind kind,
				      const struct object_id *id, const char *name)
{
	struct found_file found = { unpack_elf_file(
					    debuginfod_fetch(&search->servers, kind, id, name)),
				    .origin = "debuginfod" };

	found_file_keep_if_build(&found, id);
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
			local_files_open(&search->local, &ROOT_OF_HOST, entry->fts_path);

		if (!file)
			continue;
		elf_file_destroy(found.elf);
		found.elf = file;
		found.origin = arena_strdup(&search->local.paths, entry->fts_path);
		is_right = object->id.kind == OBJECT_ID_NONE ||
			   object_id_equal(elf_file_id(file), &object->id);
	}
	if (walk)
		fts_close(walk);
	return found;
}

static struct found_file own_vdso(struct search *search, const struct log_object *object)
{
	struct found_file found = { vdso_open(), .origin = "this machine's vdso" };

	if (!found.elf)
		local_files_warn_if_short(&search->local);
	found_file_keep_if_build(&found, &object->id);
	return found;
}

/* For a path such as /data/app.apk@0x4000. */
static struct found_file embedded_at(struct search *search, const char *path)
{
	const char *mark = strrchr(path, ELF_EMBEDDED_MARK[0]);
	AUTO_FREE char *outer = mark && text_starts_with(mark, ELF_EMBEDDED_MARK)
					? strndup(path, mark - path)
					: NULL;
	AUTO_CLOSE int fd = outer ? root_open_file(&search->local.root, outer) : -1;
	struct elf_file *file = fd < 0 ? NULL : elf_open_embedded(fd, strtoull(mark + 1, NULL, 16));

	if (!file)
		local_files_warn_if_short(&search->local);
	return (struct found_file){ file, file ? path : NULL };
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

	struct found_file found = local_file_at(&search->local, "%.*s", length, path);

	if (!found.elf)
		found = embedded_at(search, path);
	/* The device may have merged /usr where its sysroot has not. */
	if (!found.elf && search->local.root.sysroot && text_starts_with(path, "/usr/"))
		found = local_file_at(&search->local, "%.*s", length - 4, path + 4);
	return found;
}

static struct found_file first_candidate(struct search *search, const struct log_object *object)
{
	const struct symbolizer_options *options = &search->options;

	if (object->kind == LOG_OBJECT_KERNEL && options->vmlinux)
		return (struct found_file){ local_files_open(&search->local, &ROOT_OF_HOST,
							     options->vmlinux),
					    .origin = options->vmlinux };
	if (object->kind == LOG_OBJECT_MODULE && options->module_directory)
		return in_module_folder(search, object);
	if (object->kind == LOG_OBJECT_VDSO && !options->sysroot)
		return own_vdso(search, object);
	return at_own_path(search, object);
}

static void warn_of_other_build(struct search *search, const struct log_object *object,
				const struct object_id *found, const char *path)
{
	const char *sysroot = path && search->local.root.sysroot ? search->local.root.sysroot : "";

	if (object_id_equal(&object->id, &OBJECT_ID_UNSEEN)) {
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

static bool holds_code(const struct elf_file *file, const void *unused)
{
	return elf_file_has_code(file);
}

static bool is_as_rich(const struct elf_file *file, const void *least)
{
	return symbol_wealth_of(file) >= *(const enum symbol_wealth *)least;
}

/* A build tree may have the same build stripped, with a symbol table, and with DWARF. */
static struct found_file richer_in_trees(struct search *search, const char *name,
					 const struct object_id *id, struct elf_file *own)
{
	enum symbol_wealth known = own ? symbol_wealth_of(own) : WEALTH_STRIPPED;
	struct found_file found = { 0 };

	for (enum symbol_wealth least = WEALTH_DWARF; least > known && !found.elf; least--)
		found = local_file_in_trees(&search->local,
					    &(struct tree_query){ name, id, is_as_rich, &least });
	if (!found.elf && own && id->kind != OBJECT_ID_BUILD)
		found = local_linked_file_in_trees(&search->local, own);
	return found;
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

	if (!found_file_keep_if_build(&found, &object->id))
		found = local_file_by_id(&search->local, &object->id, "");
	if (!found.elf)
		found = local_file_in_trees(
			&search->local,
			&(struct tree_query){ basename(object->path), &object->id, holds_code });
	/* Without a sysroot, the path of a device's file often holds this machine's own build. */
	if (search->local.trees && !search->local.root.sysroot && path)
		return found;
	if (had_candidate && !found.elf && object->id.size)
		warn_of_other_build(search, object, &other, path);
	return found;
}

struct found_file search_debug_file(struct search *search, const struct log_object *object,
				    struct found_file own)
{
	const struct object_id *id = own.elf ? elf_file_id(own.elf) : &object->id;
	struct found_file found = local_debug_file(&search->local, object->path, id, own);

	if (!found.elf && search->local.trees)
		found = richer_in_trees(search, basename(object->path), id, own.elf);
	if (!found.elf && id->kind == OBJECT_ID_BUILD)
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
		found = local_file_at(&search->local, "%s", name);
	else if (debug.path)
		found = local_file_at(&search->local, "%.*s%s",
				      (int)(basename(debug.path) - debug.path), debug.path, name);
	if (!found_file_keep_if_build(&found, &id))
		found = local_file_by_id(&search->local, &id, ".debug");
	if (!found.elf)
		found = local_file_in_trees(&search->local,
					    &(struct tree_query){ basename(name), &id });
	if (!found.elf)
		found = from_servers(search, DEBUGINFOD_DEBUG_FILE, &id, basename(name));
	return found;
}
