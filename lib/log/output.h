/* The files that logs are converted to. None of them may overwrite a recording. */
#pragma once

#include "base/error.h"

/*
 * Fails if path holds a recording, as when input and output are swapped, or if it plainly cannot
 * be written. For use before a source is read, which may not be possible twice.
 */
MUST_CHECK struct error *output_check(const char *path);

/* For a writer that streams: an old file is kept until there is something to replace it with. */
struct output {
	const char *path; /* NULL or "-": `otherwise`, which stays open */
	FILE *otherwise;
	FILE *stream; /* NULL until it is opened */
};

/* Does nothing if it is open. */
MUST_CHECK struct error *output_open(struct output *output);
/* Returns `error`, which it takes, or else any failure to write. */
MUST_CHECK struct error *output_close(struct output *output, struct error *error);
/* fflush, with an error for the user. */
MUST_CHECK struct error *output_flush(FILE *stream);
NEW_ERROR struct error *output_failure(int code);

typedef struct error *output_writer(const void *context, FILE *stream);

/* Opens an output, has it written and closes it. */
MUST_CHECK struct error *output_write(const char *path, FILE *otherwise, output_writer *write,
				      const void *context);

bool output_is_standard(const char *path);
