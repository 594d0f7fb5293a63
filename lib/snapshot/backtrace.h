/* Where the threads of a running program are, over a number of snapshots. */
#pragma once

#include "symbol/symbolizer.h"
#include "target/target.h"

enum backtrace_format {
	BACKTRACE_TEXT,
	BACKTRACE_FOLDED,
};

struct backtrace_options {
	struct target_options target; /* processes or threads */
	struct symbolizer_options symbols;
	uint64_t count;
	uint64_t interval_ns;
	uint64_t depth;
	enum backtrace_format format;
	const char *log; /* if it is set, the stacks go there and are not printed; see log/sink.h */
	bool leaves_out_command_lines;
	FILE *messages;
};

/* If the target ends or a signal comes first, the snapshots so far are written. */
MUST_CHECK struct error *backtrace_run(const struct backtrace_options *options, FILE *out);
