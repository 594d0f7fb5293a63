/* Work of a known length, for workloads whose shares must hold on a busy machine. */
#pragma once

#include <stdint.h>
#include <time.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) void spin(uint64_t rounds)
{
	for (uint64_t i = 0; i < rounds; i++)
		__asm__ volatile("");
}

static inline __attribute__((always_inline)) double thread_cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/*
 * The CPU time since the last step. A longer step than 10 ms was stalled by a hypervisor that did
 * not report it: the clock went on, but the thread neither ran nor could be sampled.
 */
static inline __attribute__((always_inline)) double step_ms(double *last_ms)
{
	double before_ms = *last_ms;

	*last_ms = thread_cpu_ms();
	return *last_ms - before_ms < 10 ? *last_ms - before_ms : 10;
}

/* Repeats a short statement for this much of the thread's CPU time. */
#define FOR_CPU_MS(length_ms)                                                                      \
	for (double left_ms = (length_ms), last_ms = thread_cpu_ms(); left_ms > 0;                 \
	     left_ms -= step_ms(&last_ms))

/* Spends this much of the thread's CPU time in the function that it is written in. */
#define BURN_MS(length_ms)                                                                         \
	do {                                                                                       \
		FOR_CPU_MS(length_ms)                                                              \
			for (unsigned round = 0; round < 400000; round++)                          \
				__asm__ volatile("");                                              \
	} while (0)
