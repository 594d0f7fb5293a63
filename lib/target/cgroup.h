#pragma once

#include "target/target.h"

/* name is a folder, or a cgroup as /proc/PID/cgroup names it. The caller frees *path. */
MUST_CHECK struct error *cgroup_open(const char *name, char **path, int *fd);
/* Adds the living threads of that cgroup and those below it. */
MUST_CHECK struct error *cgroup_add_threads(const char *path, struct target_threads *threads);
