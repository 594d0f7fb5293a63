#pragma once

#include "base/parse.h"

/* Adds the process with that id, or those whose names match that extended regular expression. */
MUST_CHECK struct error *processes_find(const char *spec, struct id_list *pids);
