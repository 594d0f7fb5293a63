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

/* Spends this much of the thread's CPU time in the function that it is written in. */
#define BURN_MS(length_ms)                                                                         \
	do {                                                                                       \
		for (double until_ms = thread_cpu_ms() + (length_ms); thread_cpu_ms() < until_ms;) \
			for (unsigned round = 0; round < 400000; round++)                          \
				__asm__ volatile("");                                              \
	} while (0)
