/* Code that a process has mapped: a file, the vdso, the kernel, or all that it generated. */
#pragma once

#include "elf/gopclntab.h"
#include "elf/symbols.h"
#include "log/records.h"
#include "object/live_files.h"
#include "symbol/jit_map.h"
#include "unwind/cfi.h"
#include "unwind/unwind.h"

/* Where the files of a recording made elsewhere come from. */
struct recorded_files {
	/* Sets object->id where the recording knows it. */
	void (*identify)(struct recorded_files *files, struct log_object *object);
	/* The object's code, for the caller to own, or NULL. Called only if it is to be unwound. */
	struct elf_file *(*open)(struct recorded_files *files, const struct log_object *object);
	/* Likewise its separate debug file; `own` is what open gave. This member may be NULL. */
	struct elf_file *(*open_debug)(struct recorded_files *files,
				       const struct log_object *object, struct elf_file *own);
};

struct object {
	struct log_object described;	       /* what a log, or a symbolizer, is told */
	struct elf_file *file;		       /* NULL if it is out of reach */
	struct recorded_files *recorded_files; /* NULL for a running process */
	uint32_t mapper_tid; /* a thread that mapped it, in whose root its debug file may be */
	struct elf_file *debug_file;
	struct gopclntab *gopclntab;
	bool has_sought_file, has_sought_debug_file, has_sought_gopclntab;
	struct stat status; /* of a live file, when it was opened */
	struct cfi *cfi;
	struct elf_symbols *symbols;
	bool lacks_symbols;

	/* Generated code only. */
	struct jit_home jit_home;
	struct jit_map *jit_map;
	uint64_t started_ns;

	uint32_t log_segment; /* in which log_id holds, or 0 */
	uint32_t log_id;
	bool is_wanted; /* since the last sweep */
	char text[];
};

/* Copies the strings of described. */
MUST_CHECK struct error *object_create(const struct log_object *described, struct object **out);
void object_destroy(struct object *object);

/* Takes ownership of file, and gives the object its id. */
void object_adopt_file(struct object *object, struct elf_file *file);
/* Its file has been written to since it was opened, so nothing more may be read from it. */
bool object_was_rewritten(const struct object *object);

/*
 * Each of these is opened on first use, lasts as long as the object, and is NULL if there is none.
 * Ask again for each look-up and keep no descriptor: one that lies idle is closed, and reopened
 * here.
 */
struct elf_file *object_file(struct object *object);
/* By build id or .gnu_debuglink, in the root of the process and then in ours. */
struct elf_file *object_debug_file(struct object *object);
MUST_CHECK struct error *object_gopclntab(struct object *object, struct gopclntab **out);
MUST_CHECK struct error *object_cfi(struct object *object, struct cfi **out);

/* Fills in the rule and the kind of a site whose object and offset are set. */
MUST_CHECK struct error *object_describe_site(const struct arch *arch, bool is_return,
					      struct site *site);
/* The bytes around an offset. */
bool object_read_code(struct object *object, uint64_t offset, struct code_window *code);

/* The function that holds an offset, with an offset as its address; a NULL name if unknown. */
MUST_CHECK struct error *object_find_symbol(struct object *object, uint64_t offset,
					    struct elf_symbol *out);
/* The same, but a function that only an unwind entry describes is given too, with the name "". */
MUST_CHECK struct error *object_find_function(struct object *object, uint64_t offset,
					      struct elf_symbol *out);
/* Reads what a running process has added to its JIT map. */
MUST_CHECK struct error *object_refresh_jit(struct object *object);
