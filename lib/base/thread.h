#pragma once

#include <pthread.h>

#include "base/error.h"

/*
 * Starts a named thread that takes no asynchronous signals, so that they reach the main thread,
 * and so that a closed pipe or a file-size limit is an errno value to it.
 */
MUST_CHECK struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
				      void *argument);
