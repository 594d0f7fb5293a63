/*
 * inlined MS: spends that much CPU time in inlined functions, in known shares.
 *   main > host > [middle] > [hot] 75%;  main > host > [cool] 25%
 */
#include <stdlib.h>

#include "burn.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void hot(void)
{
	BURN_MS(75); /* the hot line */
}

INLINE void cool(void)
{
	BURN_MS(25); /* the cool line */
}

INLINE void middle(void)
{
	hot();
}

KEEP static void host(void)
{
	middle();
	cool();
}

int main(int argc, char **argv)
{
	for (long left_ms = argc > 1 ? atol(argv[1]) : 400; left_ms > 0; left_ms -= 100)
		host();
	return 0;
}
