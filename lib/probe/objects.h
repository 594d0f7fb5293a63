/* The program and the shared libraries in which functions are looked for. */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "elf/symbols.h"
#include "unwind/cfi.h"

struct probe_object {
	char *path;
	const char *name; /* the last part of path */
	int fd;
	struct stat status;
	struct elf_file *file;
	const struct elf_symbols *symbols; /* from its debug file, if it has one */
	struct elf_symbols *own_symbols;   /* only these have its PLT stubs */
	struct cfi *cfi;		   /* bounds the functions that have no symbol */
	bool is_chosen;			   /* patterns apply to it */
	bool starts_first;		   /* its entry point is a command's first instruction */
};

struct definition {
	uint64_t name_hash;
	uint32_t object;
	uint32_t symbol;
};

struct probe_objects {
	ARRAY_MEMBERS(struct probe_object);
	struct symbolizer *symbolizer;
	ARRAY(struct definition) definitions; /* by hash */
};

void probe_objects_release(struct probe_objects *objects);

/* A program that is yet to run, and the libraries that its loader says it will start with. */
MUST_CHECK struct error *probe_objects_add_program(struct probe_objects *objects, const char *path);
/* What is mapped in the process of a thread. */
MUST_CHECK struct error *probe_objects_add_mapped(struct probe_objects *objects, uint32_t tid);

/*
 * Chooses objects by patterns for their names, or by paths, which need not be loaded yet; with
 * neither, all. Then reads the symbols. Nothing is added after this.
 */
MUST_CHECK struct error *probe_objects_choose(struct probe_objects *objects,
					      const char *const *choices, size_t count);

/* The object takes that symbol from another. */
bool probe_object_imports(const struct probe_object *object, const char *name);

/* Yields each function of that name in turn. *position starts at 0. */
bool probe_objects_next_named(const struct probe_objects *objects, const char *name,
			      size_t *position, uint32_t *object, struct elf_symbol *symbol);
