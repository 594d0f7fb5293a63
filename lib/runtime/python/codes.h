/* The code objects of one run of Python, by the ids that BPF gives them. */
#pragma once

#include "runtime/functions.h"
#include "runtime/memory.h"
#include "runtime/python/decode.h"

#define PYTHON_RUNTIME_NAME "python"

struct python_code {
	uint64_t key;
	struct managed_function function; /* has no file until its name and path have come */
	char *name;			  /* until then */
	uint32_t first_line;
	bool is_shim; /* the interpreter's own, which tracebacks leave out too */
	struct python_lines lines;
};

struct python_codes {
	TABLE(struct python_code) table;
	size_t size_bytes;
	struct python_layout layout;
	unsigned minor;
	struct managed_functions *functions;
	struct target_memory memory; /* of one of the processes that share them */
};

/* Forgets all that have been defined. More can be defined afterwards. */
void python_codes_release(struct python_codes *codes);

/* Takes one part of a code object. If BPF could not copy that, `object` is empty. */
MUST_CHECK struct error *python_codes_define(struct python_codes *codes,
					     const struct python_definition *definition,
					     struct cursor object);

/* The function and line of a frame's word. The function has no file if the frame is not to be
 * shown. */
MUST_CHECK struct error *python_codes_find(struct python_codes *codes, uint64_t word,
					   struct managed_place *out);
