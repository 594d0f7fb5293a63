/* Tells whether a file arrived whole, on a machine that may have no tool for checksums. */
#pragma once

#include "base/text.h"

/* Sixteen hexadecimal digits, the same on every architecture. It is no cryptographic hash. */
MUST_CHECK struct error *fingerprint_file(const char *path, struct phrase *out);
