/*
 * deep_stack DEPTH MS: a recursion of frames of FRAME_BYTES, under two callers that take turns each
 * millisecond. Each caller has a leaf of its own.
 */
#include <stdlib.h>

#include "burn.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 1024
#endif

KEEP static void first_leaf(void)
{
	BURN_MS(1);
}

KEEP static void second_leaf(void)
{
	BURN_MS(1);
	NO_TAIL_CALL();
}

KEEP static void descend(int depth, void (*leaf)(void))
{
	volatile char padding[FRAME_BYTES - 16];

	padding[0] = 0;
	if (depth > 1)
		descend(depth - 1, leaf);
	else
		leaf();
	(void)padding[0];
}

KEEP static void first_caller(int depth)
{
	descend(depth, first_leaf);
	NO_TAIL_CALL();
}

KEEP static void second_caller(int depth)
{
	descend(depth, second_leaf);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (double until_ms = thread_cpu_ms() + atof(argv[2]); thread_cpu_ms() < until_ms;) {
		first_caller(atoi(argv[1]));
		second_caller(atoi(argv[1]));
	}
	return 0;
}
