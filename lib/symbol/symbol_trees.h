/* Finds ELF files by id anywhere below some folders, whatever their names and the layout. */
#pragma once

#include "elf/file.h"

enum {
	MOST_SYMBOL_FOLDERS = 64
};

/* The folders of --symbols. It owns nothing, so it can be copied. */
struct symbol_folders {
	const char *paths[MOST_SYMBOL_FOLDERS];
	size_t count;
};

/* How much a file tells of its code. Each kind usually has what those before it have. */
enum symbol_wealth {
	WEALTH_STRIPPED,
	WEALTH_SYMBOL_TABLE,
	WEALTH_DWARF,
};

enum symbol_wealth symbol_wealth_of(const struct elf_file *file);

struct symbol_trees;

/* Fails if a folder cannot be read, but reads none yet. The paths must outlive the result. */
MUST_CHECK struct error *symbol_trees_create(const struct symbol_folders *folders,
					     struct symbol_trees **out);
void symbol_trees_destroy(struct symbol_trees *trees);
DEFINE_AUTO(symbol_trees)

/* Does now the slow part of any later search. */
MUST_CHECK struct error *symbol_trees_load(struct symbol_trees *trees);

struct tree_query {
	const char *name;	    /* the file's likely name: such files are tried first */
	const struct object_id *id; /* NULL: any file of that name which `accepts` takes */
	/* NULL takes any file with that id. */
	bool (*accepts)(const struct elf_file *file, const void *context);
	const void *context;
};

/* Leaves *file NULL if there is none. The caller owns it, and *path lasts as long as trees. */
MUST_CHECK struct error *symbol_trees_find(struct symbol_trees *trees,
					   const struct tree_query *query, struct elf_file **file,
					   const char **path);
