/* Works out what a new executable mapping holds, and enters it in its process. */
#pragma once

#include "object/objects.h"

/* For a mapping that thread made at time_ns. One that is not executable is passed over. */
MUST_CHECK struct error *objects_map(struct objects *objects, struct thread *thread,
				     const struct perf_map *map, uint64_t time_ns);
/*
 * The same for all that /proc/PID/maps lists now. It sets the process's read_ns if it can be read.
 */
MUST_CHECK struct error *objects_read_maps(struct objects *objects, struct thread *thread);
