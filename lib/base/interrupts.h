/* Ctrl-C, SIGTERM and SIGHUP as a descriptor, for as long as a wait needs them. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* All zeroes is one that catches nothing. */
struct interrupts {
	bool is_catching;
	int fd; /* readable while one is pending */
	sigset_t mask_before;
};

/* Blocks them in this thread. A SIGHUP that is ignored, as under nohup, stays so. */
MUST_CHECK struct error *interrupts_catch(struct interrupts *interrupts);
/* Whether one has come since the last call. */
bool interrupts_take(struct interrupts *interrupts);
/* Puts the mask back. One that was not taken then has its usual effect. */
void interrupts_release(struct interrupts *interrupts);
