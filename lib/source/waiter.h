/* One descriptor that is readable when any of several is, or when an alarm rings. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define WAITER_NEVER UINT64_MAX

/* All zeroes is one that is not open. */
struct waiter {
	bool is_open;
	int fd;
	int alarm_fd;
};

MUST_CHECK struct error *waiter_open(struct waiter *waiter);
void waiter_release(struct waiter *waiter);

/* Until fd is closed. One that is always readable, such as a regular file, is passed over. */
MUST_CHECK struct error *waiter_watch(struct waiter *waiter, int fd);
/* Replaces the alarm, and silences one that has rung. */
void waiter_set_alarm(struct waiter *waiter, uint64_t time_ns);
void waiter_wait(struct waiter *waiter, uint64_t deadline_ns);
