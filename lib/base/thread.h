#pragma once

#include <pthread.h>

#include "base/error.h"

/*
 * Starts a named thread that takes no asynchronous signals, so that they reach the main thread,
 * and so that a closed pipe or a file-size limit is an errno value to it.
 */
MUST_CHECK struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
				      void *argument);

/*
 * For the calling thread, so that thousands of busy ones do not starve it. Neither request needs to
 * be granted, and a scheduling policy that the user chose is left alone.
 * A small machine is not asked for a larger share, which would stall the target for long.
 */
void thread_ask_for_larger_share(void);
/* To run as soon as it wakes: only for a thread that does little at a time. */
void thread_ask_for_promptness(void);
