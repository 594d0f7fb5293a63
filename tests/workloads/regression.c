/*
 * regression ROUNDS [THREADS]: a fixed amount of work, about 1 ms a round, shared among threads.
 *   parse 50%;  lookup 30%;  checksum 20%
 * With -DEXTRA_PERCENT=N, checksum does N percent of the whole in addition.
 * Its table makes it vary between runs about as gzip does; -DTABLE_BITS=16, several times as much.
 */
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

#ifndef EXTRA_PERCENT
#define EXTRA_PERCENT 0
#endif
#ifndef TABLE_BITS
#define TABLE_BITS 12
#endif

enum {
	STEPS_PER_PERCENT = 9000,
	MOST_THREADS = 8,
};

static _Thread_local volatile uint32_t counts[1 << TABLE_BITS];

/* Like real work, it slows down when a neighbour takes the cache or the other hyperthread. */
#define COUNT_HASHES(percent)                                                                      \
	for (uint64_t step = 0; step < (uint64_t)(percent)*STEPS_PER_PERCENT; step++) {            \
		uint64_t hash = step * 0x9e3779b97f4a7c15;                                         \
		counts[(hash ^ hash >> 30) * 0xbf58476d1ce4e5b9 >> (64 - TABLE_BITS)]++;           \
	}

/* Aligned, so that each loop lies alike in the cache lines of every build. */
#define STAGE KEEP __attribute__((aligned(64))) static void

STAGE parse(void)
{
	COUNT_HASHES(50);
}

STAGE lookup(void)
{
	COUNT_HASHES(30);
}

STAGE checksum(void)
{
	COUNT_HASHES(20 + EXTRA_PERCENT);
}

static void *work(void *rounds)
{
	for (long round = 0; round < *(long *)rounds; round++) {
		parse();
		lookup();
		checksum();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? atol(argv[2]) : 1;
	pthread_t threads[MOST_THREADS];

	if (argc < 2 || count < 1 || count > MOST_THREADS)
		return 2;

	long rounds = atol(argv[1]) / count;

	for (long i = 1; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, &rounds) != 0)
			return 1;
	work(&rounds);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
