/* The result of a comparison, as text or JSON. */
#pragma once

#include "compare/compare.h"

MUST_CHECK struct error *comparison_write(const struct comparison *result,
					  const struct compare_options *options, FILE *out);
