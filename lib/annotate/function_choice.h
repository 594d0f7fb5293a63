/* From a name as a user types it to the sampled function that is meant. */
#pragma once

#include "profile/selection.h"

/*
 * Takes a name in full or mangled. Where only one function fits, it may also be in another letter
 * case, lack its scope and template arguments, or be a shell wildcard. NULL means the function with
 * the most samples of its own. *out lasts as long as the symbolizer. The error lists near names.
 */
MUST_CHECK struct error *annotate_choose_function(const struct profile *profile,
						  const struct selection *selection,
						  const char *typed, const char **out);
