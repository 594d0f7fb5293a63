/* Long output on a terminal goes through $PMCPROF_PAGER, $PAGER or less, as git's does. */
#pragma once

#include "base/error.h"

struct pager {
	FILE *out; /* for the results */
	/* `out` if stderr is the terminal too, so that they stay above the results. */
	FILE *warnings;
	size_t columns; /* of the terminal; SIZE_MAX if stdout is none */
};

/*
 * The pager runs only once the output is longer than the screen, so until then the terminal is free
 * for progress and prompts. If stdout is no terminal or is_off is set, `out` is stdout.
 */
MUST_CHECK struct error *pager_open(bool is_off, struct pager *out);
/* Waits until the user leaves the pager. Returns error, or else a failure to write. */
MUST_CHECK struct error *pager_close(struct pager *pager, struct error *error);
