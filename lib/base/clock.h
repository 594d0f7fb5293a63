#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t time_ns)
{
	return (struct timespec){ (time_t)(time_ns / NS_PER_S), (long)(time_ns % NS_PER_S) };
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

/* The clock of every deadline. */
static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/*
 * The clock of perf_event records: the kernel's own CLOCK_MONOTONIC. In a time namespace it differs
 * from clock_now_ns, so use this one for any time that is compared with a record's.
 */
uint64_t clock_perf_ns(void);
/* By how much clock_now_ns is ahead of that, modulo 2^64. */
uint64_t clock_namespace_offset_ns(void);

/* A timeout for poll that ends no sooner than the deadline. */
static inline int clock_ms_until(uint64_t deadline_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t left_ms = deadline_ns > now_ns ? (deadline_ns - now_ns - 1) / NS_PER_MS + 1 : 0;

	return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}
