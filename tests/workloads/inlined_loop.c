/* Spends its time on line 8, in main > host > middle > innermost; the last two are inlined. */
#include "burn.h"

#define INLINED static inline __attribute__((always_inline))

INLINED void innermost(void)
{
	BURN_MS(200);
}

INLINED void middle(void)
{
	innermost();
}

KEEP static void host(void)
{
	middle();
}

int main(void)
{
	host();
	return 0;
}
