/* How far a comparison has come: one line that changes on a terminal, and few lines in a log. */
#pragma once

#include "compare/compare.h"

struct progress {
	FILE *stream;
	bool is_terminal;
	bool has_open_line;
	uint64_t next_ns; /* since the start */
};

/* Says that the commands are being warmed up. */
struct progress progress_start(FILE *stream, uint64_t duration_ns);
void progress_show(struct progress *progress, const struct comparison *so_far);
/* Clears the line on a terminal. */
void progress_end(struct progress *progress);
