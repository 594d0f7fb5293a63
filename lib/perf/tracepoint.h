/* The kernel's tracepoints, named SYSTEM:EVENT. sysfs may be NULL, for /sys. */
#pragma once

#include "perf/sysfs.h"

/* False if tracefs is not mounted, or this user may not read it. */
bool tracepoints_are_visible(const char *sysfs);
/* Lists the events of `system`, or the systems themselves if that is NULL. */
MUST_CHECK struct error *tracepoints_list(const char *sysfs, const char *system,
					  struct sysfs_names *names);
/* In any letter case. *id is -1 if there is none. */
MUST_CHECK struct error *tracepoint_find(const char *sysfs, const char *name, int64_t *id);
