/*
 * Listing a tree is cheap, and opening its files is not. So a search first opens the files whose
 * names fit, and only then learns the id of every file that may be a program, once.
 */
#include "symbol/symbol_trees.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/table.h"
#include "base/text.h"
#include "elf/identity.h"
#include "symbol/root.h"

enum tree_file_state {
	TREE_FILE_UNREAD,
	TREE_FILE_UNHASHED, /* it has no build id, and its code has not been hashed */
	TREE_FILE_IDENTIFIED,
	TREE_FILE_USELESS,
};

struct tree_file {
	const char *path;
	const char *name;
	const struct object_id *id;
	enum tree_file_state state;
	bool is_like_source;
};

struct listed_folder {
	struct {
		WITHOUT_PADDING(uint64_t device; uint64_t inode;)
	} key;
};

struct symbol_trees {
	ARRAY(const char *) folders; /* those from `listed` on are still to be listed */
	size_t listed;
	TABLE(struct listed_folder) seen;
	ARRAY(struct tree_file) files;
	struct arena memory;
};

enum symbol_wealth symbol_wealth_of(const struct elf_file *file)
{
	if (elf_file_section(file, ".debug_info", NULL) ||
	    elf_file_section(file, ".zdebug_info", NULL))
		return WEALTH_DWARF;
	return elf_file_section(file, ".symtab", NULL) ? WEALTH_SYMBOL_TABLE : WEALTH_STRIPPED;
}

struct error *symbol_trees_create(const struct symbol_folders *folders, struct symbol_trees **out)
{
	AUTO(symbol_trees) *trees = NULL;

	TRY_ALLOC(trees = calloc(1, sizeof(*trees)));
	for (size_t i = 0; i < folders->count; i++) {
		const char *path = folders->paths[i];
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd < 0)
			return error_hint(
				error_system(errno, "cannot look for symbols in '%s'", path),
				"name a folder that has the unstripped builds anywhere below it");
		TRY(ARRAY_PUSH(&trees->folders, path));
	}
	*out = TAKE(trees);
	return NULL;
}

void symbol_trees_destroy(struct symbol_trees *trees)
{
	if (!trees)
		return;
	free(trees->folders.items);
	free(trees->files.items);
	TABLE_RELEASE(&trees->seen);
	arena_release(&trees->memory);
	free(trees);
}

/* Most of a build tree. Such a file is opened only if it has the name that is sought. */
static bool is_like_source(const char *name)
{
	static const char endings[] =
		".c.h.cc.cpp.cxx.hh.hpp.S.s.rs.go.py.pyc.pl.pm.sh.js.o.lo.a.la"
		".d.Po.Plo.cmd.mk.am.in.m4.cmake.txt.md.rst.html.xml.json"
		".yaml.po.patch.dts.dtsi.png.gz.";
	const char *ending = strrchr(name, '.');
	char wanted[16];

	return ending && (size_t)snprintf(wanted, sizeof(wanted), "%s.", ending) < sizeof(wanted) &&
	       strstr(endings, wanted);
}

/*
 * Links to files are followed. Links to folders are not: a root's may lead all over this machine.
 */
static struct error *add_entry(struct symbol_trees *trees, const char *folder, DIR *listing,
			       const struct dirent *entry)
{
	const char *name = entry->d_name;
	size_t length = strlen(folder);
	unsigned type = entry->d_type;
	struct stat status;
	char *path;

	if (type == DT_UNKNOWN && fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		type = IFTODT(status.st_mode);
	if ((type != DT_DIR && type != DT_REG && type != DT_LNK) || !strcmp(name, ".") ||
	    !strcmp(name, "..") || !strcmp(name, ".git"))
		return NULL;
	length -= folder[length - 1] == '/';
	TRY_ALLOC(path = arena_alloc(&trees->memory, length + strlen(name) + 2));
	stpcpy(stpcpy(mempcpy(path, folder, length), "/"), name);
	if (type == DT_DIR)
		return ARRAY_PUSH(&trees->folders, path);
	return ARRAY_PUSH(&trees->files,
			  (struct tree_file){ path, path + length + 1,
					      .is_like_source = is_like_source(name) });
}

static struct error *list_folder(struct symbol_trees *trees, const char *folder)
{
	DIR *listing = opendir(folder);
	struct listed_folder *row;
	struct stat status = { 0 };
	bool is_new = false;

	if (!listing)
		return errno == ENOMEM ? error_no_memory() : NULL;
	fstat(dirfd(listing), &status);

	struct listed_folder listed = { { status.st_dev, status.st_ino } };
	struct error *error = TABLE_INTERN(&trees->seen, listed.key, &row, &is_new);

	for (const struct dirent *entry; is_new && !error && (entry = readdir(listing));)
		error = add_entry(trees, folder, listing, entry);
	closedir(listing);
	return error;
}

static struct error *list_folders(struct symbol_trees *trees)
{
	while (trees->listed < trees->folders.count)
		TRY(list_folder(trees, trees->folders.items[trees->listed++]));
	return NULL;
}

static struct elf_file *open_elf(const struct tree_file *entry)
{
	AUTO_CLOSE int fd = root_open_file(&ROOT_OF_HOST, entry->path);
	struct elf_file *file = NULL;
	char magic[SELFMAG];

	if (fd >= 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG))
		error_destroy(elf_file_open(take_fd(&fd), &file));
	return file;
}

static struct object_id build_id_of(const struct elf_file *file)
{
	/* Told that there is no code, elf_identify hashes none. */
	struct elf_layout layout = { elf_file_handle(file), .header = elf_file_header(file) };

	layout.segments = elf_file_segments(file, &layout.segment_count);
	return elf_identify(&layout);
}

/* Hashing reads all of a file's code, so it waits until an id of that kind is sought. */
static struct error *identify(struct symbol_trees *trees, struct tree_file *entry, bool may_hash)
{
	if (entry->state != TREE_FILE_UNREAD && !(entry->state == TREE_FILE_UNHASHED && may_hash))
		return NULL;

	AUTO(elf_file) *file = open_elf(entry);
	struct object_id *id;

	entry->state = TREE_FILE_USELESS;
	if (!file)
		return NULL;
	TRY_ALLOC(id = arena_alloc(&trees->memory, sizeof(*id)));
	*id = may_hash ? *elf_file_id(file) : build_id_of(file);
	entry->id = id;
	entry->state = id->kind || may_hash ? TREE_FILE_IDENTIFIED : TREE_FILE_UNHASHED;
	return NULL;
}

struct error *symbol_trees_load(struct symbol_trees *trees)
{
	TRY(list_folders(trees));
	ARRAY_EACH(entry, &trees->files)
		if (!entry->is_like_source)
			TRY(identify(trees, entry, false));
	return NULL;
}

/* As app and app.debug do for app, and libz.so.1.3 for libz.so.1. */
static bool name_fits(const struct tree_file *entry, const char *name, size_t length)
{
	return strncmp(entry->name, name, length) == 0 &&
	       (!entry->name[length] || (entry->name[length] == '.' && !entry->is_like_source));
}

static struct error *try_file(struct symbol_trees *trees, const struct tree_query *query,
			      struct tree_file *entry, struct elf_file **out)
{
	if (query->id) {
		TRY(identify(trees, entry, query->id->kind == OBJECT_ID_CODE_HASH));
		if (!entry->id || !object_id_equal(entry->id, query->id))
			return NULL;
	}

	AUTO(elf_file) *file = open_elf(entry);

	/* It may have been built again since it was identified. */
	if (file && (!query->id || object_id_equal(elf_file_id(file), query->id)) &&
	    (!query->accepts || query->accepts(file, query->context)))
		*out = TAKE(file);
	return NULL;
}

struct error *symbol_trees_find(struct symbol_trees *trees, const struct tree_query *query,
				struct elf_file **file, const char **path)
{
	size_t length = strlen(query->name);

	*file = NULL;
	if (query->id && (!query->id->size || object_id_equal(query->id, &OBJECT_ID_UNSEEN)))
		return NULL;
	TRY(list_folders(trees));
	for (int pass = 0; pass < (query->id ? 2 : 1); pass++)
		ARRAY_EACH(entry, &trees->files) {
			bool fits = name_fits(entry, query->name, length);

			if (pass == 0 ? fits : !fits && !entry->is_like_source)
				TRY(try_file(trees, query, entry, file));
			if (*file) {
				*path = entry->path;
				return NULL;
			}
		}
	return NULL;
}
