/* backtrace's text: a block for each distinct stack, with its threads and their states. */
#pragma once

#include "profile/load.h"

/* An enum task_state for each sample of a log, in order. */
struct sample_states {
	ARRAY_MEMBERS(uint8_t);
};

/* Shows `depth` frames of each stack, inlined ones included. */
MUST_CHECK struct error *text_report_write(const struct profile_options *log,
					   const struct sample_states *states, size_t depth,
					   FILE *out);
