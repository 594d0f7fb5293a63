/*
 * The SOURCEs of a command line, as one source for each recording. Folders are expanded. The files
 * of one recording are read together and in order, so blocks that two of them hold count once.
 */
#pragma once

#include "source/source.h"

struct source_list;

/* With a count of 0, the list holds LOG_DEFAULT_PATH. */
MUST_CHECK struct error *source_list_create(char *const *names, size_t count,
					    struct source_list **out);
void source_list_destroy(struct source_list *list);
DEFINE_AUTO(source_list)

/* Opens the next source, or yields NULL. options->name is not used. The list must outlive it. */
MUST_CHECK struct error *source_list_next(struct source_list *list,
					  const struct source_options *options,
					  struct source **out);

/*
 * The clock times at which the earliest log begins and the latest ends, from their first and last
 * blocks. Both are 0 if no SOURCE is a log in a regular file.
 */
MUST_CHECK struct error *source_list_span(const struct source_list *list, uint64_t *first_unix_ns,
					  uint64_t *last_unix_ns);
