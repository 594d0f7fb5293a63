/* Spends its time in two functions that both lie on line 11. */
#include "burn.h"

#define BURNER(name)                                                                               \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		BURN_MS(50);                                                                       \
	}
#define TWO_BURNERS BURNER(first) BURNER(second)

TWO_BURNERS

int main(void)
{
	first();
	second();
	return 0;
}
