/* Finds the files of an object. Only a file that proves to be of the same build is accepted. */
#pragma once

#include "symbol/debuginfod.h"
#include "symbol/local_files.h"
#include "symbol/symbolizer.h"

struct search {
	struct symbolizer_options options;
	struct local_files local;
	struct debuginfod servers;
	bool has_warned_of_no_id;
};

MUST_CHECK struct error *search_create(const struct symbolizer_options *options,
				       struct search *out);
void search_release(struct search *search);

/* The file that the object's path or id leads to. Warns if the path holds another build. */
struct found_file search_object(struct search *search, const struct log_object *object);

/* Its separate debug file. `own` is what search_object found. */
struct found_file search_debug_file(struct search *search, const struct log_object *object,
				    struct found_file own);

/* The code of an object whose path led nowhere, from debuginfod. */
struct found_file search_servers_for_code(struct search *search, const struct log_object *object);

/* The file that dwz made of what `debug` shares with others. */
struct found_file search_shared_dwarf(struct search *search, struct found_file debug);

/* The name that the kernel knows a module by, from `[name]` or the path of its file. */
struct module_name {
	char text[64];
};

struct module_name search_module_name(const char *path);
