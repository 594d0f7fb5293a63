/* The source files that debug information names, each read once. */
#pragma once

#include "annotate/annotation.h"
#include "symbol/root.h"

enum {
	SOURCES_LARGEST_MIB = 64,
	SOURCES_LONGEST_LINE = 512
};

struct source_text {
	const char *key; /* its path, as the debug information gives it */
	char *bytes;	 /* NULL if it cannot be read */
	ARRAY(const char *) lines;
	int64_t changed_s;
	bool was_noted; /* the annotation has said what is wrong with it */
};

struct source_files {
	const struct annotate_options *options;
	struct root root;
	TABLE(struct source_text) texts;
};

MUST_CHECK struct error *source_files_create(const struct annotate_options *options,
					     struct source_files *out);
void source_files_release(struct source_files *sources);

/* Equal paths must be the same pointer. The result is valid until the next call. */
MUST_CHECK struct error *source_files_find(struct source_files *sources, const char *path,
					   struct source_text **out);

/* A line with its tabs expanded, kept in `text`; "" if there is none; NULL if memory runs out. */
const char *source_text_line(const struct source_text *source, uint32_t line, struct arena *text);
