/* Calls the named function so many times, and prints the CPU time of one call in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "burn.h"

#ifdef __x86_64__
#define SAVED_REGISTER "rbx"
#else
#define SAVED_REGISTER "x19"
#endif

KEEP long pushing_leaf(long number)
{
	__asm__ volatile("" ::: SAVED_REGISTER);
	return number + 1;
}

KEEP long plain_leaf(long number)
{
	return number + 1;
}

KEEP long caller(long number)
{
	return plain_leaf(number) + number;
}

KEEP long library_caller(long number)
{
	return rand_r(&(unsigned){ 1 }) + number;
}

static double cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long (*function)(long) = library_caller;

	if (strcmp(argv[1], "pushing_leaf") == 0)
		function = pushing_leaf;
	if (strcmp(argv[1], "plain_leaf") == 0)
		function = plain_leaf;
	if (strcmp(argv[1], "caller") == 0)
		function = caller;

	long count = strtol(argv[2], NULL, 10);
	double start_ns = cpu_ns();

	for (long i = 0; i < count; i++)
		function(i);
	printf("cost %.0f\n", (cpu_ns() - start_ns) / (double)count);
	return 0;
}
