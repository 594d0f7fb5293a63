/*
 * Which frame of a blocked thread's stack says what it waited for. Every such stack ends in the
 * scheduler, reached through libc and often through the program's own wait loop. The telling frame
 * is the nearest caller beyond those.
 */
#pragma once

#include "log/records.h"

/* From the least telling to the most. */
enum wait_role {
	WAIT_SCHEDULER = 1, /* schedule() and the like */
	WAIT_KERNEL,	    /* any other kernel function */
	WAIT_LIBRARY,	    /* libc, or a language's runtime or standard library */
	WAIT_WRAPPER,	    /* the program's, but its name says only that it waits */
	WAIT_NAMELESS,
	WAIT_TELLING,
};

/* function is NULL for code without a name. */
enum wait_role wait_role_of(const char *function, const struct log_object *object);

/* A walk from the innermost frame outwards. Frames are numbers of the caller's choice. */
struct wait_search {
	enum wait_role role; /* of `charged` */
	uint32_t charged;    /* the most telling frame so far */
	uint32_t call;	     /* how it blocked: the outermost library frame, or a kernel one */
};

static inline struct wait_search wait_search_start(uint32_t none)
{
	return (struct wait_search){ .charged = none, .call = none };
}

/* Takes the next frame, and returns whether the search is over. */
bool wait_search_step(struct wait_search *search, enum wait_role role, uint32_t frame);
