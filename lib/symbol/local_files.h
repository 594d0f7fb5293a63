/*
 * Finds ELF files in one root by path, build id or .gnu_debuglink. This is the part of the search
 * that the recorder shares with the symbolizer: it asks no server.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "elf/file.h"
#include "symbol/root.h"
#include "symbol/symbol_trees.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* Set root and zero the rest, or set what the static recorder goes without. */
struct local_files {
	struct root root;
	FILE *messages;
	/* Takes fd, which may be -1. Without it, compressed files are passed over. */
	struct elf_file *(*unpack)(int fd);
	/* Without it, a debug file is accepted by its build id only. */
	uint32_t (*crc32)(uint32_t crc, const void *bytes, size_t size);
	struct symbol_trees *trees; /* owned; NULL if there are none */
	struct arena paths;
	bool has_warned_of_shortage;
};

void local_files_release(struct local_files *files);

/*
 * A file or a section that cannot be read is no error, and only costs its names. Call this after
 * such a failure: if errno blames a lack of memory or descriptors, it says so, once.
 */
void local_files_warn_if_short(struct local_files *files);
/* The ELF file at a path in any root, or NULL. */
struct elf_file *local_files_open(struct local_files *files, const struct root *root,
				  const char *path);

/* The caller owns the file. Both are NULL if none was found. */
struct found_file {
	struct elf_file *elf;
	const char *path;   /* within the root; NULL for a file from elsewhere */
	const char *origin; /* of such a file: its path on this machine, or its kind of source */
};

struct found_files {
	ARRAY_MEMBERS(struct found_file);
};

/* Closes the file unless it is of that build, and tells whether it is still open. */
bool found_file_keep_if_build(struct found_file *found, const struct object_id *id);

/* Any ELF file in the root, unchecked. */
PRINTF_LIKE(2) struct found_file local_file_at(struct local_files *files, const char *format, ...);

/* Where a build id leads in DEBUG_FOLDER, with `suffix` after it; NULL if memory runs out. */
char *build_id_path(const struct object_id *id, const char *suffix);
struct found_file local_file_by_id(struct local_files *files, const struct object_id *id,
				   const char *suffix);

struct found_file local_file_in_trees(struct local_files *files, const struct tree_query *query);
/* The file in the trees that has the name and the checksum in own's .gnu_debuglink. */
struct found_file local_linked_file_in_trees(struct local_files *files, struct elf_file *own);

/* The separate debug file of the object at path. `own` is the object's file, if it was found. */
struct found_file local_debug_file(struct local_files *files, const char *path,
				   const struct object_id *id, struct found_file own);
