/* Counters in columns, as FreeBSD's pmcstat prints them. */
#pragma once

#include "base/array.h"
#include "log/records.h"

struct count_column {
	const char *event;
	uint32_t cpu; /* LOG_NO_CPU for a counter of processes */
	uint64_t value;
	bool is_missing; /* the event never had a counter */
};

/* All zeroes is an empty one. */
struct count_columns {
	ARRAY_MEMBERS(struct count_column);
	uint64_t rows_written;
};

/* A row, with a header before the first and whenever the last has scrolled out of sight. */
void count_columns_write(struct count_columns *columns, FILE *stream);
