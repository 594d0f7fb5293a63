/*
 * Names the frames of logs. Files are found and read on first use, and only as far as the detail
 * that was asked for needs. One thread uses a symbolizer at a time.
 */
#pragma once

#include "base/error.h"
#include "log/records.h"
#include "symbol/symbol_trees.h"

/* All zeroes is the default. The strings must outlive the symbolizer. */
struct symbolizer_options {
	const char *sysroot;	       /* look here, and never among the host's files */
	const char *vmlinux;	       /* the kernel's image */
	const char *kallsyms;	       /* a copy of its /proc/kallsyms */
	const char *module_directory;  /* a tree that holds its modules */
	struct symbol_folders folders; /* trees to search by id */
	bool no_inline;
	bool keeps_runtime_frames; /* for a catalog: see profile/folding.h */
	FILE *messages;		   /* warnings, and progress if it is a terminal; NULL is silence */
};

struct symbolizer;

/* Fails if an option names something that cannot be read. */
MUST_CHECK struct error *symbolizer_create(const struct symbolizer_options *options,
					   struct symbolizer **out);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_AUTO(symbolizer)

/* Copies object. Objects are numbered from 0, and one that was added before keeps its number. */
MUST_CHECK struct error *symbolizer_add_object(struct symbolizer *symbolizer,
					       const struct log_object *object, uint32_t *id);
/* The same, but objects without an id are kept apart by scope: the recording that they are from. */
MUST_CHECK struct error *symbolizer_add_scoped_object(struct symbolizer *symbolizer,
						      const struct log_object *object,
						      uint32_t scope, uint32_t *id);
size_t symbolizer_object_count(const struct symbolizer *symbolizer);
/* Both last as long as the symbolizer. The name is the last part of the path. */
const struct log_object *symbolizer_object(const struct symbolizer *symbolizer, uint32_t id);
const char *symbolizer_object_name(const struct symbolizer *symbolizer, uint32_t id);

/* Copies a name or a nameless range from a log. Its object is a number that add_object gave. */
MUST_CHECK struct error *symbolizer_add_symbol(struct symbolizer *symbolizer,
					       const struct log_symbol *symbol);

/* Likewise the line of code that has no debug file. */
MUST_CHECK struct error *symbolizer_add_line(struct symbolizer *symbolizer,
					     const struct log_line *line);

/* Grows whenever an added symbol may name a frame that was given as unresolved before. */
uint64_t symbolizer_generation(const struct symbolizer *symbolizer);

/* Each costs more than the one before it. */
enum symbol_detail {
	SYMBOL_FUNCTION, /* the function that holds the address: one level */
	SYMBOL_INLINES,	 /* and those inlined into it there, unless the options say no_inline */
	SYMBOL_LINES,	 /* the same, with a file and a line at each level */
};

/*
 * Strings last as long as the symbolizer, and equal ones are the same pointer. They are
 * untrusted. Names are demangled and bare: no C++ parameters, no Rust hash, no symbol version.
 */
struct symbol_level {
	const char *name;
	const char *file; /* NULL if it is unknown or was not asked for */
	uint32_t line;	  /* innermost, that of the address; further out, that of the call; or 0 */
};

enum {
	SYMBOL_MOST_LEVELS = 128 /* a deeper chain keeps its innermost levels, and the last */
};

struct symbol_place {
	/* Innermost first: all but the last are inlined. Valid until the next resolve. */
	const struct symbol_level *levels;
	size_t level_count; /* at least 1 */
	/* It has no name. There is one level, called `object+0xOFFSET` after function_offset. */
	bool is_unresolved;
	/*
	 * Unresolved, but an unwind entry gives the function's range, which all its frames share.
	 */
	bool is_nameless_function;
	const char *mangled_name; /* of the last level; NULL if unresolved */
	uint64_t address;	  /* link-time, of the frame's offset as it was given */
	uint64_t function_offset; /* where the last level starts; without a range, the frame's */
	uint64_t function_size;	  /* 0 without a range */
};

/*
 * frame.object is a number that symbolizer_add_object gave. A return address is named as its
 * call. A missing or broken file is no error. Answers are not kept: ask once for each frame.
 */
MUST_CHECK struct error *symbolizer_resolve(struct symbolizer *symbolizer, struct log_frame frame,
					    enum symbol_detail detail, struct symbol_place *out);

/* For an object that has given unresolved frames: the cause and the cure, as part of one line. */
const char *symbolizer_explain_unnamed(struct symbolizer *symbolizer, uint32_t id);

/* The log has names for the object, and as far as is known for all of its frames. */
bool symbolizer_log_names_object(const struct symbolizer *symbolizer, uint32_t id);

struct elf_file;
struct elf_symbols;

/* The file that holds an object's code and matches its id, or NULL. The symbolizer owns it. */
MUST_CHECK struct error *symbolizer_object_file(struct symbolizer *symbolizer, uint32_t id,
						struct elf_file **out);

/* The fullest table of its functions, which may be its debug file's, or NULL. Owned likewise. */
MUST_CHECK struct error *symbolizer_object_symbols(struct symbolizer *symbolizer, uint32_t id,
						   const struct elf_symbols **out);
