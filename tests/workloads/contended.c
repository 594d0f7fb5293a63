/*
 * contended THREADS MS: threads compete for one CPU. Prints the sum of their elapsed times in ms.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

enum {
	MOST_THREADS = 16
};

static double length_ms;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

KEEP static void *contend(void *result)
{
	double *elapsed_ms = result;

	for (double start_ms = now_ms(); (*elapsed_ms = now_ms() - start_ms) < length_ms;)
		spin(100000);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	pthread_t threads[MOST_THREADS];
	double elapsed_ms[MOST_THREADS];
	double sum_ms = 0;
	cpu_set_t cpus;

	if (count < 1 || count > MOST_THREADS)
		return 2;
	length_ms = strtod(argv[2], NULL);
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, contend, &elapsed_ms[i]);
	for (long i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		sum_ms += elapsed_ms[i];
	}
	printf("%f\n", sum_ms);
	return 0;
}
