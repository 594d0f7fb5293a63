/*
 * Never ends. Most of its instructions are in short functions with several callers, direct and
 * through pointers, so that a skid of a few instructions often crosses a call or a return.
 */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static volatile unsigned sink;

KEEP static unsigned mix(unsigned value)
{
	return value * 2654435761U >> 7;
}

KEEP static unsigned mix_twice(unsigned value)
{
	return mix(value) + mix(value + 1);
}

KEEP static unsigned with_buffer(unsigned value)
{
	volatile unsigned buffer[24];

	for (unsigned i = 0; i < 4; i++)
		buffer[i * 5] = mix(value + i);
	return buffer[5];
}

KEEP static unsigned recurse(unsigned value)
{
	unsigned below = value % 4 ? recurse(value - 1) : mix_twice(value);

	NO_TAIL_CALL();
	return below ^ mix(below);
}

static unsigned (*const volatile operations[])(unsigned) = { mix, mix_twice, with_buffer, recurse };

KEEP static void interpret(unsigned seed)
{
	for (unsigned i = 0; i < 16; i++)
		sink += operations[mix(seed + i) % 4](seed + i);
}

KEEP static int compare(const void *a, const void *b)
{
	return (int)(mix(*(const unsigned *)a) % 99) - (int)(mix(*(const unsigned *)b) % 99);
}

KEEP static void use_library(unsigned seed)
{
	unsigned *numbers = malloc(6 * sizeof(*numbers));
	char text[32];

	if (!numbers)
		return;
	for (unsigned i = 0; i < 6; i++)
		numbers[i] = seed + i;
	qsort(numbers, 6, sizeof(*numbers), compare);
	sink += snprintf(text, sizeof(text), "%u", numbers[0]);
	free(numbers);
}

int main(void)
{
	for (unsigned seed = 0;; seed++) {
		interpret(seed);
		use_library(seed);
	}
}
