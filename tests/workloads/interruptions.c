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
	/* With _start, two in libc, main, time_gaps and two of the clock's. */
	DEPTH = 23,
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

KEEP static int64_t descend(int depth)
{
	volatile char padding[64];

	padding[0] = 0;
	return (depth > 1 ? descend(depth - 1) : time_gaps()) + padding[0];
}

int main(void)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin)) {
		printf("%lld\n", (long long)descend(DEPTH));
		fflush(stdout);
	}
	return 0;
}
