/* Names as programmers write them: no parameters, no hash, no compiler's suffix. */
#pragma once

#include <stdbool.h>

#include "log/records.h"

struct demangled {
	char text[LOG_LONGEST_NAME + 1];
};

/*
 * C++, Rust, D, OCaml, and Java as perf's JVMTI agent writes it. False if name is not mangled, or
 * if it or the result is longer than LOG_LONGEST_NAME.
 */
bool demangle(const char *name, struct demangled *out);

/* Ada's names look like those of C, so the caller must know that GNAT made this one. */
bool demangle_ada(const char *name, struct demangled *out);
/* Whether a symbol shows that GNAT made the program that has it. */
bool is_gnat_symbol(const char *name);
