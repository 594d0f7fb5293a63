/* The code that a running process has mapped, as /proc lists it. */
#pragma once

#include "base/buffer.h"
#include "perf/record.h"

struct proc_maps {
	struct buffer text;
	size_t position;
};

/* Reads through a thread, because /proc/PID/maps is empty once the main thread has exited. */
MUST_CHECK struct error *proc_maps_read(struct proc_maps *maps, uint32_t pid, uint32_t tid);
void proc_maps_release(struct proc_maps *maps);

/* The next executable mapping, as the kernel would have reported it. False after the last. */
bool proc_maps_next(struct proc_maps *maps, struct perf_map *out);
/* The same for all mappings: those that are not executable have is_data set. */
bool proc_maps_next_any(struct proc_maps *maps, struct perf_map *out);
