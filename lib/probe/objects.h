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
	struct cfi *cfi;		   /* gives the ranges of functions without a symbol */
	bool is_chosen;			   /* patterns apply to it */
	bool starts_first;		   /* its entry point is a command's first instruction */
};

struct function_definition {
	uint64_t name_hash;
	uint32_t object;
	uint32_t symbol;
};

struct probe_objects {
	ARRAY_MEMBERS(struct probe_object);
	struct symbolizer *symbolizer;
	ARRAY(struct function_definition) definitions; /* by hash */
};

void probe_objects_release(struct probe_objects *objects);

/* Adds a program that has not started, and the libraries that `ld.so --list` names for it. */
MUST_CHECK struct error *probe_objects_add_program(struct probe_objects *objects, const char *path);
/* Adds the ELF files that are mapped in a thread's process. */
MUST_CHECK struct error *probe_objects_add_mapped(struct probe_objects *objects, uint32_t tid);

/*
 * Applies --object: each choice is a pattern for a file name, or the path of a file that need not
 * be loaded yet. With no choices all are chosen. Then reads the symbols; add no objects afterwards.
 */
MUST_CHECK struct error *probe_objects_choose(struct probe_objects *objects,
					      const char *const *choices, size_t count);

/* Whether the name is an undefined symbol in its .dynsym. */
bool probe_object_imports(const struct probe_object *object, const char *name);

/* Yields each function of that name in turn. *position starts at 0. */
bool probe_objects_next_named(const struct probe_objects *objects, const char *name,
			      size_t *position, uint32_t *object, struct elf_symbol *symbol);
