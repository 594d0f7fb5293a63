/* Where each object's symbols came from, and which objects have none. */
#pragma once

#include "symbol/symbolizer.h"

/* The strings are untrusted, and last as long as the symbolizer. */
struct symbol_origin {
	const char *place_root; /* the sysroot that place is in, or "" */
	const char *place;	/* a path, "debuginfod" or "the log"; NULL if nothing was found */
	bool has_symbols;	/* otherwise it names only exported functions, or none */
};

/* Looks for the object's files, if that has not been done. */
struct symbol_origin symbol_origin_of(struct symbolizer *symbolizer, uint32_t id);

/*
 * Prints one line that names the programs and libraries whose symbols were not found, if any.
 * Unless the user said where to look, it leaves out those that are merely stripped, like most of a
 * distribution, and those that the log names in full.
 */
void symbol_origins_warn(struct symbolizer *symbolizer, FILE *messages);
