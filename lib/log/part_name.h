/*
 * The file names of a split recording: WRITER-DATE-TIMEZ[-PEER]-SERIES-NUMBER.pmc, as in
 * record-20261226-083858Z-1a2b3c4d-000001.pmc.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PART_WRITER_RECORD "record"
#define PART_WRITER_COLLECT "collect"

struct part_id {
	uint32_t series; /* random; the same for all parts that one process wrote of a recording */
	uint32_t number; /* from 1 */
};

/* A new name with the current time in UTC, or NULL if memory runs out. peer may be "". */
char *part_name_format(const char *writer, const char *peer, struct part_id id);
/* Whether the last component of path is such a name. A NULL writer accepts both. */
bool part_name_parse(const char *path, const char *writer, struct part_id *out);
