/* Files that conversions write. */
#pragma once

#include "base/error.h"

/*
 * Fails if path holds a recording, as when input and output are swapped, or if it plainly cannot
 * be written. For use before a source is read, which may not be possible twice.
 */
MUST_CHECK struct error *output_check(const char *path);

typedef struct error *output_writer(const void *context, FILE *stream);

/* Opens path, has it written and closes it. NULL or "-" is `otherwise`, which stays open. */
MUST_CHECK struct error *output_write(const char *path, FILE *otherwise, output_writer *write,
				      const void *context);

bool output_is_standard(const char *path);
