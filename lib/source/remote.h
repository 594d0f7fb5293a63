/* `pmcprof record --ssh`: a recorder on another machine, and its log on this one. */
#pragma once

#include "log/sink.h"
#include "source/source.h"

/*
 * Runs command, passes its log on to a sink, and sets *status to its exit status. Ctrl-C and
 * SIGTERM end the recording cleanly.
 */
MUST_CHECK struct error *remote_record_to(const struct recorder_command *command,
					  const struct sink_options *sink_options, int *status);
