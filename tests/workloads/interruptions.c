/*
 * Reads the clock without pause, 30 frames deep. For each line on stdin it does so for 50 ms, and
 * prints the median of the gaps that were long enough to be interruptions, in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

enum {
	TURN_NS = 50000000,
	SHORTEST_GAP_NS = 700,
	MOST_GAPS = 1 << 16,
};

static int64_t gaps[MOST_GAPS];

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
	return (int)(*(const int64_t *)left - *(const int64_t *)right);
}

KEEP static int64_t time_gaps(void)
{
	size_t count = 0;

	for (int64_t last = now_ns(), end = last + TURN_NS; last < end && count < MOST_GAPS;) {
		int64_t now = now_ns();

		if (now - last >= SHORTEST_GAP_NS && now - last < TURN_NS)
			gaps[count++] = now - last;
		last = now;
	}
	qsort(gaps, count, sizeof(*gaps), compare);
	return count ? gaps[count / 2] : 0;
}

#define LEVEL(name, callee)                                                                        \
	KEEP static int64_t name(void)                                                             \
	{                                                                                          \
		volatile char padding[64];                                                         \
                                                                                                   \
		padding[0] = 0;                                                                    \
		return callee() + padding[0];                                                      \
	}
#define FOUR_LEVELS(name, callee)                                                                  \
	LEVEL(name##_a, callee)                                                                    \
	LEVEL(name##_b, name##_a) LEVEL(name##_c, name##_b) LEVEL(name, name##_c)

/* The other frames are _start, two in libc, main, time_gaps and the clock's. */
FOUR_LEVELS(level_4, time_gaps)
FOUR_LEVELS(level_8, level_4)
FOUR_LEVELS(level_12, level_8)
FOUR_LEVELS(level_16, level_12)
FOUR_LEVELS(level_20, level_16)
FOUR_LEVELS(level_24, level_20)

int main(void)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		printf("%lld\n", (long long)level_24());
		fflush(stdout);
	}
	return 0;
}
