/*
 * interpreter MILLISECONDS
 * Spends its time in main > run_program > interpret. Without unwind rules that stack cannot be
 * proved: interpret is entered through a pointer, and reaches its return only by computed jumps.
 */
#include <stdlib.h>

#include "burn.h"

static volatile unsigned sink;

__attribute__((noinline)) static unsigned interpret(unsigned steps)
{
	static void *volatile const operations[] = { &&add, &&rotate, &&stop };
	volatile unsigned registers[40];

	registers[0] = registers[1] = steps;
	goto *operations[0];
add:
	registers[0] += registers[1];
	goto *operations[1];
rotate:
	registers[1] = registers[1] << 3 | registers[1] >> 29;
	goto *operations[--steps ? 0 : 2];
stop:
	return registers[0];
}

static unsigned (*volatile engine)(unsigned) = interpret;

__attribute__((noinline)) static void run_program(void)
{
	sink += engine(300000);
	sink++;
}

int main(int argc, char **argv)
{
	double length_ms = (double)strtol(argv[1], NULL, 10);

	FOR_CPU_MS(length_ms)
		run_program();
	return 0;
}
