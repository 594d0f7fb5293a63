/*
 * thread_chains CHAINS PAUSE_US: in each chain a thread pauses, starts its successor and exits.
 * It prints "ready". At a byte on stdin, or at its end, the living thread of each chain takes 2000
 * page faults, and the process exits.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	PAGES = 2000
};

static pthread_attr_t detached;
static atomic_int is_ending;
static sem_t finished;
static long pause_us;

static void take_faults(void)
{
	size_t size = (size_t)PAGES * getpagesize();
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		memory[at] = 1;
	munmap((void *)memory, size);
}

static void *run_link(void *unused)
{
	pthread_t next;

	if (pause_us)
		usleep(pause_us);
	if (is_ending) {
		take_faults();
		sem_post(&finished);
		return NULL;
	}
	while (pthread_create(&next, &detached, run_link, NULL) != 0)
		continue;
	return NULL;
}

int main(int argc, char **argv)
{
	long chains = atol(argv[1]);
	pthread_t first;

	pause_us = atol(argv[2]);
	sem_init(&finished, 0, 0);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&detached, 256 << 10);
	for (long i = 0; i < chains; i++)
		if (pthread_create(&first, &detached, run_link, NULL) != 0)
			return 1;
	puts("ready");
	fflush(stdout);
	getchar();
	is_ending = 1;
	for (long i = 0; i < chains; i++)
		sem_wait(&finished);
	return 0;
}
