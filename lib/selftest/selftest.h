/* `pmcprof selftest`: runs stat, record and report on known work, and checks what they say. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct selftest_options {
	const char *program;  /* the path of pmcprof */
	uint64_t duration_ns; /* the CPU time of each recording */
};

/* Prints a line for each check. If any fails, the details follow and *has_failed is set. */
MUST_CHECK struct error *selftest_run(const struct selftest_options *options, FILE *stream,
				      bool *has_failed);
