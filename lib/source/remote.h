/* record, stat and list with --ssh: a pmcprof on another machine, and its output on this one. */
#pragma once

#include "log/sink.h"
#include "source/source.h"

/*
 * Runs command, passes its log on to a sink, and sets *status to its exit status. Ctrl-C and
 * SIGTERM end the recording cleanly.
 */
MUST_CHECK struct error *remote_record_to(const struct recorder_command *command,
					  const struct sink_options *sink_options, int *status);

/* Likewise for a subcommand that prints its result. Ctrl-C and SIGTERM reach it as SIGTERM. */
MUST_CHECK struct error *remote_print(const struct ssh_options *ssh,
				      const struct argument_list *arguments, FILE *out,
				      FILE *messages, int *status);
