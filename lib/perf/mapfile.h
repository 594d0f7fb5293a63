/* mapfile.csv, in which Intel and perf say which tables belong to which processor. */
#pragma once

#include "perf/cpu_id.h"

struct mapfile_row {
	const char *path; /* of a file or folder, below that of the mapfile */
	const char *core; /* on a hybrid, the PMU that the file is for; else NULL */
	unsigned line;
};

struct mapfile_rows {
	ARRAY_MEMBERS(struct mapfile_row);
};

/* Adds the rows of events for that processor. They point into text, which is changed. */
MUST_CHECK struct error *mapfile_parse(const char *path, char *text, const struct cpu_id *id,
				       struct mapfile_rows *rows);
