/* All the objects of a recording, each opened once however many processes map it. */
#pragma once

#include "object/object.h"
#include "space/space.h"

struct objects;

/* With no files, the processes are running on this machine. */
MUST_CHECK struct error *objects_create(struct recorded_files *files, struct objects **out);
void objects_destroy(struct objects *objects);

/* The object behind a mapping that thread made at time_ns; NULL for generated code. */
MUST_CHECK struct error *objects_for_map(struct objects *objects, const struct thread *thread,
					 const struct perf_map *map, uint64_t time_ns,
					 struct object **out);
/* The one that stands for a process's generated code. */
MUST_CHECK struct error *objects_for_jit(struct objects *objects, struct process *process,
					 struct object **out);
/* One that has no file and is never swept: the kernel, a module. */
MUST_CHECK struct error *objects_add_lasting(struct objects *objects,
					     const struct log_object *described,
					     struct object **out);
/* The one that stands for addresses in no mapping. */
struct object *objects_unknown(const struct objects *objects);

/* Enough have come since the last sweep to make another worth while. */
bool objects_need_sweep(const struct objects *objects);
/* Frees those that are not in space and have not been wanted since the last sweep. */
void objects_sweep(struct objects *objects, const struct space *space);
