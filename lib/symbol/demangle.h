/* C++ and Rust names as programmers write them: no parameters, no hash, no compiler's suffix. */
#pragma once

#include <stdbool.h>

#include "log/records.h"

struct demangled {
	char text[LOG_LONGEST_NAME + 1];
};

/* False if name is not mangled, or if it or the result is longer than LOG_LONGEST_NAME. */
bool demangle(const char *name, struct demangled *out);
