/* Finds the files of an object. Only a file that proves to be of the same build is accepted. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "elf/file.h"
#include "symbol/debuginfod.h"
#include "symbol/root.h"
#include "symbol/symbolizer.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct search {
	struct symbolizer_options options;
	struct root root;
	struct debuginfod servers;
	struct arena paths;
	bool has_warned_of_no_id;
};

MUST_CHECK struct error *search_create(const struct symbolizer_options *options,
				       struct search *out);
void search_release(struct search *search);

/* The caller owns the file. Both are NULL if none was found. */
struct found_file {
	struct elf_file *elf;
	const char *path; /* within the root; NULL for a file from elsewhere */
};

struct found_files {
	ARRAY_MEMBERS(struct found_file);
};

/* The file that the object's path or id leads to. Warns if the path holds another build. */
struct found_file search_object(struct search *search, const struct log_object *object);

/* Its separate debug file. `own` is what search_object found. */
struct found_file search_debug_file(struct search *search, const struct log_object *object,
				    struct found_file own);

/* The code of an object whose path led nowhere, from debuginfod. */
struct found_file search_servers_for_code(struct search *search, const struct log_object *object);

/* The file that dwz made of what `debug` shares with others. */
struct found_file search_shared_dwarf(struct search *search, struct found_file debug);

/* Any ELF file in the root, unchecked. */
PRINTF_LIKE(2) struct found_file search_path(struct search *search, const char *format, ...);

/* Where a build id leads in DEBUG_FOLDER, with `suffix` after it; NULL if memory runs out. */
char *search_build_id_path(const struct object_id *id, const char *suffix);

/* The name that the kernel knows a module by, from `[name]` or the path of its file. */
struct module_name {
	char text[64];
};

struct module_name search_module_name(const char *path);
