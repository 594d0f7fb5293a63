/* Code that a process has mapped: a file, the vdso, the kernel, or all that it generated. */
#pragma once

#include "elf/gopclntab.h"
#include "elf/symbols.h"
#include "log/records.h"
#include "object/file_pool.h"
#include "object/jit_process.h"
#include "symbol/rule_files.h"
#include "unwind/cfi.h"
#include "unwind/unwind.h"

/* Where the files of a recording made elsewhere come from. */
struct recorded_files {
	/* Sets object->id where the recording knows it. */
	void (*identify)(struct recorded_files *files, struct log_object *object);
	/* The object's code, for the caller to own, or NULL. Called only if it is to be unwound. */
	struct elf_file *(*open)(struct recorded_files *files, const struct log_object *object);
	/* The rest may be left zero. */
	/* Likewise its separate debug file; `own` is what open gave. */
	struct elf_file *(*open_debug)(struct recorded_files *files,
				       const struct log_object *object, struct elf_file *own);
	const struct root *root;  /* for JIT maps, jitdump files and files without a build id */
	bool has_monotonic_clock; /* the records' times are CLOCK_MONOTONIC, as a jitdump's are */
};

/* Where the BPF program has an object's rules; see inkernel/rule_tables.h. */
struct taught_object {
	uint64_t epoch;
	uint32_t directory;
	uint32_t chunk_count;
};

struct object {
	struct log_object described;		   /* what a log, or a symbolizer, is told */
	struct recorded_files *recorded_files;	   /* NULL for a running process */
	struct rule_supplier *rule_supplier;	   /* or NULL */
	struct elf_file *file, *debug_file;	   /* see object_file */
	struct pooled_file *pooled, *pooled_debug; /* for those of them that are live files */
	uint64_t container_changed_ns;		   /* for an embedded image, its file's ctime */
	struct gopclntab *gopclntab;
	struct cfi *cfi;
	struct elf_symbols *symbols;
	bool has_sought_file, has_sought_debug_file, has_sought_gopclntab;
	bool lacks_symbols;
	struct jit_process *jit; /* for generated code, until no process has it */

	const struct runtime *runtime; /* whose own file this is, or NULL */
	bool has_sought_runtime;
	ARRAY(const char *) managed_names; /* of a managed object's functions; not owned */

	struct taught_object taught;

	uint32_t log_segment; /* in which log_id holds, or 0 */
	uint32_t log_id;
	bool is_wanted;			   /* since the last sweep; whoever keeps a frame sets it */
	uint64_t mapped_sweep, used_sweep; /* the last that found it mapped; or mapped or wanted */
	char text[];
};

/* Copies the strings of described. */
MUST_CHECK struct error *object_create(const struct log_object *described, struct object **out);
void object_destroy(struct object *object);

/*
 * Takes ownership of file, and gives the object its id. An image in memory needs no pool or origin.
 */
MUST_CHECK struct error *object_adopt_file(struct object *object, struct elf_file *file,
					   struct file_pool *pool,
					   const struct file_origin *origin);
/* For a new mapping with the same path and inode: whether that is still this object's file. */
bool object_remap(struct object *object, const struct file_origin *origin);
/* Names a process that maps it now, through which its file can be opened again. */
void object_note_user(struct object *object, uint32_t pid);
/* No process maps it any more. What has been read from its files stays. */
void object_close_files(struct object *object);

/*
 * Each of these is opened on first use, lasts as long as the object, and is NULL if there is none.
 * Call it again before each look-up, since that reopens a descriptor which has been closed.
 */
struct elf_file *object_file(struct object *object);
/* By build id or .gnu_debuglink, in the root of the process and in ours; then the supplier's. */
struct elf_file *object_debug_file(struct object *object);
MUST_CHECK struct error *object_gopclntab(struct object *object, struct gopclntab **out);
MUST_CHECK struct error *object_cfi(struct object *object, struct cfi **out);

/*
 * The function that holds an offset, with an offset as its address; a NULL name if unknown. For
 * generated code it is the latest function, as of the last jit_process_update.
 */
MUST_CHECK struct error *object_find_symbol(struct object *object, uint64_t offset,
					    struct elf_symbol *out);
/* The same, but a function that only an unwind entry describes is given too, with the name "". */
MUST_CHECK struct error *object_find_function(struct object *object, uint64_t offset,
					      struct elf_symbol *out);
/* The offsets around one for which object_find_function gives this same function of a file. */
struct address_range object_alike(struct object *object, uint64_t offset,
				  const struct elf_symbol *function);
