/* An annotation of logs, as text. */
#pragma once

#include "annotate/annotation.h"
#include "profile/load.h"

/* options.function is as the user typed it, or NULL for the most sampled one. */
MUST_CHECK struct error *annotate_run(const struct profile_options *profile,
				      struct annotate_options options, FILE *out);
