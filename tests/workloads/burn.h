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

struct work_clock {
	double read_ms, worked_ms;
};

/*
 * CPU time, for a loop that reads it often. A longer step than 10 ms was stalled by a hypervisor
 * that did not report it: the thread's clock went on, but it neither ran nor could be sampled.
 */
static inline __attribute__((always_inline)) double worked_ms(struct work_clock *work)
{
	double step_ms = thread_cpu_ms() - work->read_ms;

	work->read_ms += step_ms;
	return work->worked_ms += step_ms < 10 ? step_ms : 10;
}

/* Repeats a short statement for this much of the thread's CPU time. */
#define FOR_CPU_MS(length_ms)                                                                      \
	for (struct work_clock work_ = { thread_cpu_ms(), 0 }; worked_ms(&work_) < (length_ms);)

/* Spends this much of the thread's CPU time in the function that it is written in. */
#define BURN_MS(length_ms)                                                                         \
	do {                                                                                       \
		FOR_CPU_MS(length_ms)                                                              \
			for (unsigned round = 0; round < 400000; round++)                          \
				__asm__ volatile("");                                              \
	} while (0)
