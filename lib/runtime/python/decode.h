/* Strings and line tables, from copies of CPython's objects. A copy may be cut short. */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "runtime/python/shared.h"

/*
 * A str object as UTF-8, cut to fit. False, and "", unless it is a compact one, as all names are.
 */
bool python_decode_string(const struct python_layout *layout, struct cursor object, char *text,
			  size_t size);

/* The line of the instructions from the end of the range before, up to `end`. */
struct python_line_range {
	uint32_t end;  /* in words of bytecode */
	uint32_t line; /* 0 if they have none */
};

struct python_lines {
	ARRAY_MEMBERS(struct python_line_range);
};

/* From the bytes object in a code object of Python 3.MINOR. What cannot be read has no line. */
MUST_CHECK struct error *python_decode_lines(const struct python_layout *layout, unsigned minor,
					     struct cursor object, uint32_t first_line,
					     struct python_lines *out);
uint32_t python_find_line(const struct python_lines *lines, uint32_t instruction);
