/* The tables before and after the records of a perf.data file that is not in pipe layout. */
#pragma once

#include "perfdata/metadata.h"

enum {
	PERFDATA_LARGEST_TABLE_BYTES = 64 << 20
};

struct file_section {
	uint64_t offset;
	uint64_t size;
};

/* Fills in metadata, and tells where the records lie. Their size is 0 if perf never finished. */
MUST_CHECK struct error *file_header_read(int fd, struct metadata *metadata,
					  struct file_section *records, bool *is_cut);
