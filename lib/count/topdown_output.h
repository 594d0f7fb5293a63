/* `stat --topdown`: a tree for one result, a line for each of many, CSV or JSON. */
#pragma once

#include "count/stat_output.h"
#include "perf/topdown_plan.h"

MUST_CHECK struct error *topdown_output_print(const struct stat_output *output,
					      const struct topdown_plan *plan);
