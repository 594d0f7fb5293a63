/*
 * An epoll descriptor with a timer: readable when any watched descriptor is, or the time has come.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define POLLER_NEVER UINT64_MAX

/* All zeroes is one that is not open. */
struct poller {
	bool is_open;
	int fd;
	int timer_fd;
};

MUST_CHECK struct error *poller_open(struct poller *poller);
void poller_release(struct poller *poller);

/* Until fd is closed. One that is always readable, such as a regular file, is ignored. */
MUST_CHECK struct error *poller_watch(struct poller *poller, int fd);
/* Sets the timer to a CLOCK_MONOTONIC time, which also clears one that has expired. */
void poller_set_timer(struct poller *poller, uint64_t time_ns);
void poller_wait(struct poller *poller, uint64_t deadline_ns);
