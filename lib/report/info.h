/* `pmcprof info`: what a log holds, and what it lacks. */
#pragma once

#include "profile/load.h"

struct info_options {
	struct profile_options profile; /* at most one source */
	bool is_json;
};

MUST_CHECK struct error *info_run(const struct info_options *options, FILE *out);
