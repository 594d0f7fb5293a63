/* Gives each thread of running processes inherited events once: no more, and no less. */
#pragma once

#include "target/target.h"

struct attachment {
	/* The thread has no name. One that has gone is no error. */
	struct error *(*open)(void *context, const struct target_thread *thread);
	/* Undoes open, which also takes the events from all that inherited them. */
	struct error *(*close)(void *context, uint32_t tid);
	void *context;
	FILE *messages;
};

MUST_CHECK struct error *attach_threads(const struct target *target,
					const struct attachment *attachment);
