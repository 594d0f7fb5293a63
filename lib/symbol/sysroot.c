#include "symbol/sysroot.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/names.h"
#include "base/text.h"
#include "symbol/name_lists.h"
#include "symbol/object_files.h"

struct copied_map {
	uint32_t key; /* its pid */
};

struct sysroot_copier {
	const char *folder;
	int top;
	struct names written;
	TABLE(struct copied_map) maps;
	char temporary[32];
	uint64_t files, size_bytes, missing;
	FILE *messages;
	const struct root *root;
};

static void sysroot_copier_release(struct sysroot_copier *copier)
{
	cleanup_close(&copier->top);
	names_release(&copier->written);
	TABLE_RELEASE(&copier->maps);
}

/* Absolute, and with no part that is empty, `.` or `..`. */
static bool is_plain(const char *path)
{
	if (*path != '/')
		return false;
	for (const char *part = path; *part;) {
		size_t length = strcspn(++part, "/");

		if (length > NAME_MAX || (length <= 2 && strspn(part, ".") >= length))
			return false;
		part += length;
	}
	return true;
}

/* Opens the folder of a plain path, making it if need be, and follows no link on the way. */
static int open_folder_of(const struct sysroot_copier *copier, const char *path)
{
	int folder = fcntl(copier->top, F_DUPFD_CLOEXEC, 0);

	for (const char *part = path + 1; folder >= 0 && strchr(part, '/');
	     part = strchr(part, '/') + 1) {
		AUTO_CLOSE int parent = folder;
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(part, "/"), part);
		folder = mkdirat(parent, name, 0777) == 0 || errno == EEXIST
				 ? openat(parent, name,
					  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
				 : -1;
	}
	return folder;
}

/* Makes a hard link to the temporary file at path, unless this run has written that path. */
static struct error *place_at(struct sysroot_copier *copier, const char *path, bool *was_placed)
{
	size_t before = copier->written.table.count;
	uint32_t id;

	if (!path || !is_plain(path))
		return NULL;
	TRY(names_intern(&copier->written, path, &id));
	if (id < before)
		return NULL;

	AUTO_CLOSE int folder = open_folder_of(copier, path);

	if (folder < 0 && (errno == ENOTDIR || errno == ELOOP)) {
		notice(copier->messages, "not writing %s%s: a link or a file is in the way",
		       copier->folder, path);
		return NULL;
	}
	if (folder < 0 || (unlinkat(folder, basename(path), 0) != 0 && errno != ENOENT) ||
	    linkat(copier->top, copier->temporary, folder, basename(path), 0) != 0)
		return error_system(errno, "cannot write %s%s", copier->folder, path);
	*was_placed = true;
	return NULL;
}

struct copy_source {
	int fd; /* or -1, for an image in memory */
	const void *image;
	size_t size;
};

static int write_contents(int to, struct copy_source contents)
{
	if (contents.fd < 0)
		return file_write_all(to, contents.image, contents.size);
	for (off_t done = 0; (size_t)done < contents.size;) {
		ssize_t sent =
			TEMP_FAILURE_RETRY(sendfile(to, contents.fd, &done, contents.size - done));

		if (sent <= 0)
			return sent ? errno : ENODATA;
	}
	return 0;
}

static struct error *copy(struct sysroot_copier *copier, struct copy_source contents,
			  const char *path, const char *other_path)
{
	struct stat status = { .st_mode = path ? 0600 : 0644, .st_size = (off_t)contents.size };
	bool was_placed = false;

	if (contents.fd >= 0 && fstat(contents.fd, &status) != 0)
		return error_system(errno, "cannot read %s", path ?: other_path);
	contents.size = status.st_size;

	/* A private file stays private, and no copy is set-user-id. */
	AUTO_CLOSE int fd =
		openat(copier->top, copier->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		       (status.st_mode & 0755) | 0600);
	int code = fd < 0 ? errno : write_contents(fd, contents);
	struct error *error =
		code ? error_hint(error_system(code, "cannot copy %s into %s", path ?: other_path,
					       copier->folder),
				  "the sysroot is incomplete: make room, or choose another folder")
		     : place_at(copier, path, &was_placed);

	if (!error)
		error = place_at(copier, other_path, &was_placed);
	if (fd >= 0)
		unlinkat(copier->top, copier->temporary, 0);
	copier->files += was_placed;
	copier->size_bytes += was_placed ? contents.size : 0;
	return error;
}

static struct error *copy_elf(struct sysroot_copier *copier, struct elf_file *file,
			      const char *path, const char *other_path)
{
	struct copy_source contents = { elf_file_descriptor(file) };

	/* One that was read into memory is copied as it is on disk, with its mode. */
	AUTO_CLOSE int reopened = contents.fd < 0 && path ? root_open_file(copier->root, path) : -1;

	if (reopened >= 0)
		contents.fd = reopened;
	if (contents.fd < 0)
		contents.image = elf_rawfile(elf_file_handle(file), &contents.size);
	return path || other_path ? copy(copier, contents, path, other_path) : NULL;
}

static struct error *copy_with_id(struct sysroot_copier *copier, struct found_file found,
				  const char *suffix)
{
	const struct object_id *id = found.elf ? elf_file_id(found.elf) : NULL;
	AUTO_FREE char *by_id = NULL;

	if (!id)
		return NULL;
	if (id->size)
		TRY_ALLOC(by_id = build_id_path(id, suffix));
	return copy_elf(copier, found.elf, found.path, by_id);
}

/* A .dwo has no id of its own, but is also looked for beside its program. */
static struct error *copy_split_file(struct sysroot_copier *copier, struct found_file found,
				     const char *program)
{
	AUTO_FREE char *beside = NULL;

	if (!found.path || is_plain(found.path))
		return copy_elf(copier, found.elf, found.path, NULL);
	TRY_ALLOC(beside = text_format("%.*s%s", (int)(basename(program) - program), program,
				       basename(found.path)));
	return copy_elf(copier, found.elf, beside, NULL);
}

static struct error *copy_jit_map(struct sysroot_copier *copier, const struct object_files *files)
{
	uint32_t pid = files->object->pid;
	struct copied_map *row;
	bool is_new;

	TRY(TABLE_INTERN(&copier->maps, pid, &row, &is_new));

	AUTO_CLOSE int fd = is_new ? jit_map_open_recorded(copier->root, pid) : -1;

	return fd < 0 ? NULL
		      : copy(copier, (struct copy_source){ fd }, jit_map_path(pid).text, NULL);
}

static struct error *copy_object(struct sysroot_copier *copier, struct object_files *files)
{
	const struct log_object *object = files->object;

	copier->root = &files->search->local.root;
	if (object->kind == LOG_OBJECT_JIT)
		return copy_jit_map(copier, files);
	if (object->kind == LOG_OBJECT_UNKNOWN || object->kind == LOG_OBJECT_MANAGED)
		return NULL;
	if (!object_files_with_code(files) && object->kind == LOG_OBJECT_FILE) {
		notice(copier->messages, "found no file of the recorded build for %s",
		       object->path);
		copier->missing++;
	}
	TRY(copy_with_id(copier, object_files_own(files), ""));
	TRY(copy_with_id(copier, object_files_separate_debug(files), ".debug"));
	if (!files->dwarf)
		return NULL;
	TRY(copy_with_id(copier, debug_info_shared_file(files->dwarf), ".debug"));
	ARRAY_EACH(found, debug_info_split_files(files->dwarf))
		TRY(copy_split_file(copier, *found, object->path));
	return NULL;
}

static struct error *open_top(struct sysroot_copier *copier)
{
	struct stat top, root;

	TRY(file_make_folders(copier->folder));
	copier->top = open(copier->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (copier->top < 0 || fstat(copier->top, &top) != 0 || stat("/", &root) != 0)
		return error_system(errno, "cannot open %s", copier->folder);
	if (top.st_dev == root.st_dev && top.st_ino == root.st_ino)
		return error_usage("-o %s would write over this machine's own programs",
				   copier->folder);
	snprintf(copier->temporary, sizeof(copier->temporary), ".pmcprof-%d", getpid());
	return NULL;
}

struct error *sysroot_write(struct symbolizer *symbolizer, const struct log_frame *frames,
			    size_t frame_count, const char *folder, FILE *messages)
{
	SCOPED(sysroot_copier) copier = { folder, -1, .messages = messages };
	AUTO_ARRAY ARRAY(bool) is_needed = { 0 };
	struct symbol_place place;

	TRY(open_top(&copier));
	TRY(ARRAY_RESIZE(&is_needed, symbolizer_object_count(symbolizer)));
	/* Naming the frames is what finds the files, down to the split units that they lie in. */
	for (size_t i = 0; i < frame_count; i++) {
		is_needed.items[frames[i].object] = true;
		TRY(symbolizer_resolve(symbolizer, frames[i], SYMBOL_INLINES, &place));
	}
	for (size_t id = 0; id < is_needed.count; id++)
		if (is_needed.items[id])
			TRY(copy_object(&copier, symbolizer_object_files(symbolizer, id)));
	notice(messages, "copied %s file%s, %s, into %s%s", text_count(copier.files).text,
	       copier.files == 1 ? "" : "s", text_size(copier.size_bytes).text, folder,
	       copier.missing ? "; what was not found keeps the names that the log holds" : "");
	return NULL;
}
