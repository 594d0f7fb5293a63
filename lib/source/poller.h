/* One descriptor that is readable when any of several is, or when an alarm rings. */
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

/* Until fd is closed. One that is always readable, such as a regular file, is passed over. */
MUST_CHECK struct error *poller_watch(struct poller *poller, int fd);
/* Replaces the alarm, and silences one that has rung. */
void poller_set_timer(struct poller *poller, uint64_t time_ns);
void poller_wait(struct poller *poller, uint64_t deadline_ns);
