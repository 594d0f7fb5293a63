/* Names the stacks of a census, merges those that read alike, and writes them. */
#pragma once

#include "snapshot/backtrace.h"
#include "snapshot/census.h"

MUST_CHECK struct error *listing_write(const struct census *census, struct symbolizer *symbolizer,
				       const struct backtrace_options *options, FILE *out);
