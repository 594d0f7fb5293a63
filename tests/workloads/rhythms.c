/*
 * Programs whose timing defeats a naive sampler.
 *   rhythms short COUNT MICROSECONDS  that many threads, one after another, each busy for so long
 *   rhythms lockstep HZ CYCLES        first_half and second_half take turns, HZ times a second
 *   rhythms phases                    for each line of stdin, 200 ms in phase_a, phase_b or
 * phase_c, as the line says, and then "done" on stdout
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "burn.h"

static inline __attribute__((always_inline)) void spin_until(clockid_t clock, double end_ns)
{
	struct timespec now;

	do {
		spin(2000);
		clock_gettime(clock, &now);
	} while ((double)now.tv_sec * 1e9 + (double)now.tv_nsec < end_ns);
}

KEEP static void *short_life(void *length_ns)
{
	spin_until(CLOCK_THREAD_CPUTIME_ID, *(double *)length_ns);
	return NULL;
}

KEEP static void first_half(double end_ns)
{
	spin_until(CLOCK_THREAD_CPUTIME_ID, end_ns);
}

KEEP static void second_half(double end_ns)
{
	spin_until(CLOCK_THREAD_CPUTIME_ID, end_ns);
}

KEEP static void phase_a(void)
{
	BURN_MS(200);
}

KEEP static void phase_b(void)
{
	BURN_MS(200);
}

KEEP static void phase_c(void)
{
	BURN_MS(200);
}

static int run_short_threads(long count, double length_ns)
{
	for (pthread_t thread; count > 0; count--)
		if (pthread_create(&thread, NULL, short_life, &length_ns) ||
		    pthread_join(thread, NULL))
			return 1;
	return 0;
}

static int run_lockstep(double period_ns, long cycles)
{
	double start_ns = thread_cpu_ms() * 1e6;

	for (long cycle = 0; cycle < cycles; cycle++) {
		first_half(start_ns + ((double)cycle + 0.5) * period_ns);
		second_half(start_ns + ((double)cycle + 1) * period_ns);
	}
	return 0;
}

static int run_phases(void)
{
	for (char line[16]; fgets(line, sizeof(line), stdin);) {
		(*line == 'a' ? phase_a : *line == 'b' ? phase_b : phase_c)();
		puts("done");
		fflush(stdout);
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "short") == 0)
		return run_short_threads(atol(argv[2]), atof(argv[3]) * 1e3);
	if (argc == 4 && strcmp(argv[1], "lockstep") == 0)
		return run_lockstep(1e9 / atof(argv[2]), atol(argv[3]));
	return argc == 2 ? run_phases() : 2;
}
