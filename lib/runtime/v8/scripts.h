/* The scripts of a process: their files, and where their lines begin. */
#pragma once

#include "base/table.h"
#include "runtime/v8/heap.h"

struct v8_script {
	uint64_t pointer;
	uint64_t id; /* no two scripts of an isolate have the same */
	uint64_t checked_ns;
	const char *file; /* "" for eval and the like */
	int32_t first_line;
	uint32_t line_count; /* 0 if the source could not be read */
	const uint32_t *line_starts;
};

struct v8_script_row {
	uint64_t key; /* its pointer */
	struct v8_script *script;
};

struct v8_scripts {
	TABLE_MEMBERS(struct v8_script_row);
};

/* The script that is at `pointer` now, or NULL. */
struct v8_script *v8_script_find(struct v8_heap *heap, struct v8_scripts *scripts,
				 uint64_t pointer);
/* Whether it has been seen at its place since the sample was taken. */
bool v8_script_is_in_place(struct v8_heap *heap, struct v8_script *script);
/* The line of a position in the source, from 1; 0 if it is not known. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);
