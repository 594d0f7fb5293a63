/* Source lines and inlined functions from an object's DWARF. Nothing above this sees libdwarf. */
#pragma once

#include "symbol/search.h"

struct debug_info;

/* Lists the file's units. *out is NULL if its DWARF cannot be used. The file must outlive it. */
MUST_CHECK struct error *debug_info_open(struct search *search, struct found_file file,
					 const char *program_path, struct debug_info **out);
void debug_info_destroy(struct debug_info *info);
DEFINE_AUTO(debug_info)

/* The other files that it has opened so far: that of dwz, if any, and those of split units. */
struct found_file debug_info_shared_file(const struct debug_info *info);
const struct found_files *debug_info_split_files(const struct debug_info *info);

struct debug_query {
	uint64_t address; /* link-time */
	bool wants_inlines;
	bool wants_lines;
	bool wants_function;
};

/* As in a symbol_place, but names are mangled and the last one is NULL. Strings last as info. */
struct debug_answer {
	struct symbol_level *levels; /* the caller's room for SYMBOL_MOST_LEVELS */
	size_t count;		     /* at least 1 */
	const char *function;	     /* the name of its DW_TAG_subprogram, if wanted and known */
};

MUST_CHECK struct error *debug_info_find(struct debug_info *info, struct debug_query query,
					 struct debug_answer *answer);

/* A function, and the place in it of an address or of the call that was inlined there. */
struct debug_origin {
	const char *name; /* mangled, or NULL */
	uint32_t first_line;
	uint32_t line;
	uint32_t discriminator;
};

/* The outermost first. There are none if no function is described, or they nest too deeply. */
struct debug_origins {
	struct debug_origin items[SYMBOL_MOST_LEVELS];
	size_t count;
};

MUST_CHECK struct error *debug_info_find_origins(struct debug_info *info, uint64_t address,
						 struct debug_origins *out);
