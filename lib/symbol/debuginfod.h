/* Files from the debuginfod servers in DEBUGINFOD_URLS. Without that, nothing is loaded or sent. */
#pragma once

#include "base/error.h"
#include "base/object_id.h"

enum {
	DEBUGINFOD_USUAL_LIMIT_S = 60 /* for a file, unless DEBUGINFOD_MAXTIME is set */
};

/* Set messages and zero the rest. */
struct debuginfod {
	FILE *messages;
	struct debuginfod_session *session;
	bool has_given_up;
};

void debuginfod_release(struct debuginfod *servers);

enum debuginfod_kind {
	DEBUGINFOD_DEBUG_FILE,
	DEBUGINFOD_CODE_FILE,
};

/* An open file from the servers or their cache, or -1. `name` is for messages. */
int debuginfod_fetch(struct debuginfod *servers, enum debuginfod_kind kind,
		     const struct object_id *id, const char *name);
