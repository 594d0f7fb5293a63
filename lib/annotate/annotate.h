/* The annotate command: one function's lines and instructions, as text. */
#pragma once

#include "annotate/annotation.h"
#include "profile/load.h"

/*
 * options.function is as the user typed it, or NULL for the most sampled one. Names are shortened
 * to suit a terminal of `columns`, which is SIZE_MAX for none.
 */
MUST_CHECK struct error *annotate_run(const struct profile_options *profile,
				      struct annotate_options options, size_t columns, FILE *out);
