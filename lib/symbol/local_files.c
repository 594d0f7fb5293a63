#include "symbol/local_files.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>

#include "base/cursor.h"
#include "base/text.h"

void local_files_release(struct local_files *files)
{
	root_release(&files->root);
	symbol_trees_destroy(files->trees);
	arena_release(&files->paths);
}

static struct elf_file *open_plain(int fd)
{
	struct elf_file *file = NULL;

	if (fd >= 0)
		error_destroy(elf_file_open(fd, &file));
	return file;
}

void local_files_warn_if_short(struct local_files *files)
{
	if ((errno != ENOMEM && errno != EMFILE) || files->has_warned_of_shortage)
		return;
	notice(files->messages, "names or lines may be missing, since %s",
	       errno == ENOMEM ? "memory ran out" : "too many files are open: raise ulimit -n");
	files->has_warned_of_shortage = true;
}

struct elf_file *local_files_open(struct local_files *files, const struct root *root,
				  const char *path)
{
	errno = 0;

	struct elf_file *file = (files->unpack ?: open_plain)(root_open_file(root, path));

	if (!file)
		local_files_warn_if_short(files);
	return file;
}

struct found_file local_file_at(struct local_files *files, const char *format, ...)
{
	struct found_file found = { 0 };
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);

	int length = vsnprintf(path, sizeof(path), format, arguments);

	va_end(arguments);
	if (length >= PATH_MAX)
		return found;
	found.elf = local_files_open(files, &files->root, path);
	if (found.elf)
		found.path = arena_strdup(&files->paths, path);
	if (found.elf && !found.path)
		local_files_warn_if_short(files);
	return found;
}

bool found_file_keep_if_build(struct found_file *found, const struct object_id *id)
{
	if (found->elf && !object_id_equal(elf_file_id(found->elf), id)) {
		elf_file_destroy(found->elf);
		*found = (struct found_file){ 0 };
	}
	return found->elf;
}

char *build_id_path(const struct object_id *id, const char *suffix)
{
	struct object_id_text hex = object_id_hex(id);

	return text_format(DEBUG_FOLDER "/.build-id/%.2s/%s%s", hex.text, hex.text + 2, suffix);
}

struct found_file local_file_by_id(struct local_files *files, const struct object_id *id,
				   const char *suffix)
{
	AUTO_FREE char *path = id->size ? build_id_path(id, suffix) : NULL;
	struct found_file found = { 0 };

	if (path)
		found = local_file_at(files, "%s", path);
	else if (id->size)
		local_files_warn_if_short(files);
	/* A sysroot may also keep the tree at its top. */
	if (path && !found_file_keep_if_build(&found, id) && files->root.sysroot)
		found = local_file_at(files, "%s", path + strlen(DEBUG_FOLDER));
	found_file_keep_if_build(&found, id);
	return found;
}

static bool has_checksum(const struct local_files *files, const struct elf_file *file,
			 uint32_t wanted)
{
	uint8_t bytes[1 << 16];
	uint32_t checksum = 0;
	off_t offset = 0;
	size_t size;

	if (!files->crc32)
		return false;
	if (elf_file_descriptor(file) < 0) {
		const char *image = elf_rawfile(elf_file_handle(file), &size);

		return image && files->crc32(0, image, size) == wanted;
	}
	for (ssize_t got;
	     (got = pread(elf_file_descriptor(file), bytes, sizeof(bytes), offset)) > 0;
	     offset += got)
		checksum = files->crc32(checksum, bytes, got);
	return offset && checksum == wanted;
}

static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

struct debug_link {
	const struct local_files *files;
	const char *name; /* NULL if there is no link */
	uint32_t checksum;
};

static struct debug_link read_debug_link(const struct local_files *files, struct elf_file *own)
{
	const Elf_Data *data =
		elf_file_section_data(own, elf_file_section(own, ".gnu_debuglink", NULL));
	struct cursor link = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
	const char *name = cursor_string(&link);

	cursor_bytes(&link, link.left % 4);

	uint32_t checksum = cursor_u32(&link);

	if (elf_file_header(own)->e_ident[EI_DATA] == ELFDATA2MSB)
		checksum = __builtin_bswap32(checksum);
	return (struct debug_link){ files, link.failed ? NULL : name, checksum };
}

static bool is_linked(const struct elf_file *file, const void *context)
{
	const struct debug_link *link = context;

	return has_checksum(link->files, file, link->checksum);
}

struct found_file local_file_in_trees(struct local_files *files, const struct tree_query *query)
{
	struct found_file found = { 0 };

	if (files->trees &&
	    !error_absent(symbol_trees_find(files->trees, query, &found.elf, &found.origin))) {
		errno = ENOMEM;
		local_files_warn_if_short(files);
	}
	return found;
}

struct found_file local_linked_file_in_trees(struct local_files *files, struct elf_file *own)
{
	struct debug_link link = read_debug_link(files, own);

	if (!link.name)
		return (struct found_file){ 0 };
	return local_file_in_trees(files,
				   &(struct tree_query){ link.name, NULL, is_linked, &link });
}

static struct found_file by_debug_link(struct local_files *files, const char *path,
				       struct elf_file *own)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_FOLDER, "" } };
	struct debug_link link = read_debug_link(files, own);
	const struct object_id *id = elf_file_id(own);

	for (size_t i = 0; i < COUNT_OF(places) && link.name; i++) {
		struct found_file found =
			local_file_at(files, "%s%.*s%s%s", places[i][0], folder_length(path), path,
				      places[i][1], link.name);

		if (!found.elf)
			continue;
		/* A link to a file of the same name first finds the stripped file itself. */
		if (found.path && strcmp(found.path, path) != 0) {
			if (id->kind == OBJECT_ID_BUILD
				    ? object_id_equal(elf_file_id(found.elf), id)
				    : is_linked(found.elf, &link))
				return found;
			notice(files->messages,
			       "not using %s%s: it is the debug file of another build",
			       files->root.sysroot ? files->root.sysroot : "", found.path);
		}
		elf_file_destroy(found.elf);
	}
	return (struct found_file){ 0 };
}

struct found_file local_debug_file(struct local_files *files, const char *path,
				   const struct object_id *id, struct found_file own)
{
	struct found_file found = local_file_by_id(files, id, ".debug");

	if (!found.elf && own.path)
		found = by_debug_link(files, *path == '/' ? path : own.path, own.elf);
	if (found.elf || id->kind != OBJECT_ID_BUILD || *path != '/')
		return found;
	found = local_file_at(files, DEBUG_FOLDER "%s.debug", path);
	if (!found_file_keep_if_build(&found, id))
		found = local_file_at(files, DEBUG_FOLDER "%s", path);
	found_file_keep_if_build(&found, id);
	return found;
}
