/*
 * Finds running processes by name and by ancestry. This process and its own children never match.
 */
#pragma once

#include "base/parse.h"

/*
 * Adds the processes whose name matches a shell wildcard, in any letter case. The kernel cuts names
 * at 15 bytes, so a name of that length is also tried as the first word of the command line.
 */
MUST_CHECK struct error *processes_add_named(const char *pattern, struct id_list *pids);
/* Adds the children of the processes in pids, their children, and so on. */
MUST_CHECK struct error *processes_add_descendants(struct id_list *pids);
/* Whether perf_event_open refuses us this process, as it does another user's. */
bool processes_is_forbidden(uint32_t pid);
