/*
 * waits ROUNDS: works for 10 ms and sleeps for 30 in each round, while a thread waits throughout.
 * Prints a line once that thread exists, and at the end the milliseconds that it really slept.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

KEEP static void working(void)
{
	BURN_MS(10);
}

KEEP static double sleeping(void)
{
	double start_ms = now_ms();

	usleep(30000);
	return now_ms() - start_ms;
}

KEEP static void stuck(void)
{
	pause();
	NO_TAIL_CALL();
}

KEEP static void *stuck_thread(void *unused)
{
	stuck();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	double slept_ms = 0;

	pthread_create(&thread, NULL, stuck_thread, NULL);
	puts("ready");
	fflush(stdout);
	for (long rounds = argc > 1 ? atol(argv[1]) : 25; rounds > 0; rounds--) {
		working();
		slept_ms += sleeping();
	}
	printf("%f\n", slept_ms);
	return 0;
}
