/* From a name as a user types it to the sampled function that is meant. */
#pragma once

#include "annotate/annotation.h"

/*
 * Takes a name in full, mangled, in another letter case, or without its scope and template
 * arguments, if that leaves no doubt; NULL means the function with the most samples of its own.
 * *out lasts as long as the symbolizer. The error lists names that come close.
 */
MUST_CHECK struct error *annotate_choose_function(struct symbolizer *symbolizer,
						  const struct annotate_hits *hits,
						  const char *typed, const char **out);
