/* Code that a process has mapped: a file, the vdso, the kernel, or all that it generated. */
#pragma once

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
};

struct object {
	struct log_object described; /* what a log, or a symbolizer, is told */
	struct elf_file *file;	     /* NULL if it is out of reach */
	struct recorded_files *unopened_in;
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

/* Fills in the rule and the kind of a site whose object and offset are set. */
MUST_CHECK struct error *object_describe_site(const struct arch *arch, bool is_return,
					      struct site *site);
/* The bytes around an offset. */
bool object_read_code(struct object *object, uint64_t offset, struct code_window *code);

/* The function that holds an offset, with an offset as its address; a NULL name if unknown. */
MUST_CHECK struct error *object_find_symbol(struct object *object, uint64_t offset,
					    struct elf_symbol *out);
/* Reads what a running process has added to its JIT map. */
MUST_CHECK struct error *object_refresh_jit(struct object *object);
