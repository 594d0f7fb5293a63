/* The CPUs that a thread can use. */
#pragma once

#include "base/parse.h"

/* Adds those of `among` that are in the thread's affinity mask now. 0 is the caller. */
MUST_CHECK struct error *cpuset_add_affinity(uint32_t tid, const struct id_list *among,
					     struct id_list *cpus);

/*
 * Adds those that it could also put there, which are the ones in its cgroup's cpuset. If that
 * cannot be read, it adds all of `among`.
 */
MUST_CHECK struct error *cpuset_add_reachable(uint32_t tid, const struct id_list *among,
					      struct id_list *cpus);
