/* Runs this program's own subcommands, as a user would. */
#pragma once

#include "base/buffer.h"

struct subcommand_result {
	int status;	      /* 128 + N for signal N */
	struct buffer output; /* ends with a zero byte */
};

void subcommand_result_release(struct subcommand_result *result);

/*
 * `words` start with the program and end with NULL. With a `cpu` that is not -1, it and its
 * children run only there. The command and its messages are written to `transcript`.
 */
MUST_CHECK struct error *subcommand_run(const char *const *words, int cpu, FILE *transcript,
					struct subcommand_result *result);
