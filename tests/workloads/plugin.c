/* A library whose one function of work is named by -DWORK. */
#include "burn.h"

#ifndef WORK
#define WORK work
#endif

KEEP static void WORK(double length_ms)
{
	BURN_MS(length_ms);
}

void plugin_run(double length_ms);

void plugin_run(double length_ms)
{
	WORK(length_ms);
	NO_TAIL_CALL();
}
