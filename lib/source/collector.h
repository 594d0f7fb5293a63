/* Takes many recorders at once, and writes a log for each. */
#pragma once

#include "log/folder.h"

enum {
	COLLECTOR_MOST_RECORDERS = 1024 /* connected at once; fewer if descriptors are short */
};

/* Listens on HOST:PORT until Ctrl-C, SIGTERM or SIGHUP, or until a log cannot be written. */
MUST_CHECK struct error *collector_run(const char *address, const char *folder,
				       const struct log_rotation *rotation, FILE *messages);
