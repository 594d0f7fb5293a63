/*
 * Reads perf-PID.map: lines of `START SIZE NAME`. A runtime appends to it, or rewrites it as a
 * snapshot of all its functions. It holds no times, so those come from watching the file.
 */
#pragma once

#include "base/text.h"
#include "symbol/jit_history.h"
#include "symbol/root.h"

/* That a file had grown to a size, or been written to. */
struct file_change {
	uint64_t size_bytes;
	struct time_window window; /* of all the writes since the change before */
	uint64_t modified_ns;	   /* the last write was no earlier, and at most a tick later */
};

/* File times come from a clock that ticks this coarsely, at worst. */
#define FILE_CLOCK_TICK_NS UINT64_C(20000000)

struct jit_map;

/* Takes ownership of fd. Reads nothing yet. history must outlive the map. */
MUST_CHECK struct error *jit_map_create(int fd, struct jit_history *history, struct jit_map **out);
void jit_map_destroy(struct jit_map *map);
DEFINE_AUTO(jit_map)

/* Takes ownership of fd, the file that has taken the map's place. */
void jit_map_replace(struct jit_map *map, int fd);
/* Tells of a change, in order of time. Only what changes have told of is read. */
MUST_CHECK struct error *jit_map_note(struct jit_map *map, struct file_change change);
/* Adds whole lines to the history, and takes their size off *budget_bytes, until that is 0. */
MUST_CHECK struct error *jit_map_read(struct jit_map *map, uint64_t *budget_bytes);
/* For a file that will grow no more: a last line without a newline counts from now on. */
void jit_map_end(struct jit_map *map);

/* All of the above, for a finished file whose times are unknown. Takes ownership of fd. */
MUST_CHECK struct error *jit_map_read_whole(int fd, struct jit_history *history);

struct phrase jit_map_path(uint32_t pid);
/* Opens the map of a process that is gone, if it is this user's or root's, or returns -1. */
int jit_map_open_recorded(const struct root *root, uint32_t pid);
