/* JSON strings for outputs that are streamed, being too large to build as a tree of values. */
#pragma once

#include "base/names.h"

/*
 * Untrusted text as a new JSON string with its quotes, in ASCII and without "<", so that it can
 * stand in a page too. What text_write escapes stays escaped. NULL if memory runs out.
 */
char *quote_json(const char *text);

MUST_CHECK struct error *quote_json_write(FILE *stream, const char *text);
/* All of the names as a list, in the order of their numbers. */
MUST_CHECK struct error *quote_json_write_list(FILE *stream, const struct names *names);
