/* A function's source and disassembly with the samples on each row, as data for any view. */
#pragma once

#include "profile/selection.h"

/* Samples whose innermost frame is this one. Its object is the symbolizer's. */
struct annotate_hit {
	struct log_frame frame;
	struct weight weight;
};

struct annotate_hits {
	ARRAY_MEMBERS(struct annotate_hit);
	const struct name_patterns *hidden; /* of --hide, or NULL */
};

/* Adds a hit for each distinct innermost frame of the selected samples. */
MUST_CHECK struct error *annotate_hits_gather(const struct profile *profile,
					      const struct selection *selection,
					      struct annotate_hits *hits);

struct annotate_options {
	/* As reports show it, or mangled, and maybe inlined. NULL: every function with a hit. */
	const char *function;
	const char *sysroot;		/* where to look for sources that no map finds; or NULL */
	const char *const *source_maps; /* each OLD=NEW */
	size_t source_map_count;
	size_t name_columns; /* longer names are shortened; 0 is no limit */
};

enum annotate_row_kind {
	ANNOTATE_FUNCTION,    /* heads the code of one symbol: `NAME in OBJECT` */
	ANNOTATE_NOTE,	      /* says what is missing, and how to get it */
	ANNOTATE_FILE,	      /* heads lines of one file, and names the function if it is inlined */
	ANNOTATE_SOURCE,      /* its weight is that of the instructions under it */
	ANNOTATE_INSTRUCTION, /* its text is "" if the code cannot be read */
};

struct annotate_row {
	enum annotate_row_kind kind;
	const char *text; /* untrusted; without tabs or a newline */
	uint64_t address; /* of an instruction, link-time */
	const char *file; /* of source and instructions, or NULL; equal ones are the same pointer */
	uint32_t line;
	struct weight weight;
	struct log_frame frame; /* of an instruction */
	bool is_managed;	/* a source row that has no instructions; its address is its line */
};

/* Whether samples fall on the row itself, and not on rows under it. */
static inline bool annotate_row_is_code(const struct annotate_row *row)
{
	return row->kind == ANNOTATE_INSTRUCTION || row->is_managed;
}

struct annotation {
	ARRAY(struct annotate_row) rows; /* the heaviest symbol first; none if no hit is in it */
	struct weight weight;		 /* of all rows: the base of their shares */
	struct arena text;
};

/* Files and function names in the rows last as long as the symbolizer. */
MUST_CHECK struct error *annotation_create(struct symbolizer *symbolizer,
					   const struct annotate_hits *hits,
					   const struct annotate_options *options,
					   struct annotation **out);
void annotation_destroy(struct annotation *annotation);
DEFINE_AUTO(annotation)

/* Checks the form of an OLD=NEW. */
MUST_CHECK struct error *annotate_check_source_map(const char *map);
