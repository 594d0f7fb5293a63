/*
 * shares MS: spends that much CPU time, in known shares.
 *   main > outer > heavy 60%;  main > outer > medium 30%;  main > light 10%
 */
#include <stdlib.h>

#include "burn.h"

KEEP static void heavy(void)
{
	BURN_MS(60);
}

KEEP static void medium(void)
{
	BURN_MS(30);
}

KEEP static void light(void)
{
	BURN_MS(10);
}

KEEP static void outer(void)
{
	heavy();
	medium();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	for (long left_ms = argc > 1 ? atol(argv[1]) : 1000; left_ms > 0; left_ms -= 100) {
		outer();
		light();
	}
	return 0;
}
