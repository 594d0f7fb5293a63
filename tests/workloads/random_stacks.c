/*
 * random_stacks FILE: takes page faults under deep stacks that never repeat, until FILE exists.
 * It then prints how many.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

enum {
	DEPTH = 120,
	WAYS = 256
};

static uint64_t seed = 1;
static char *page;

static void descend(int depth);

#define WAY(number)                                                                                \
	case number:                                                                               \
		descend(depth - 1);                                                                \
		__asm__ volatile("" ::"r"(number));                                                \
		break;
#define WAYS_4(n) WAY(4 * (n)) WAY(4 * (n) + 1) WAY(4 * (n) + 2) WAY(4 * (n) + 3)
#define WAYS_16(n) WAYS_4(4 * (n)) WAYS_4(4 * (n) + 1) WAYS_4(4 * (n) + 2) WAYS_4(4 * (n) + 3)
#define WAYS_64(n) WAYS_16(4 * (n)) WAYS_16(4 * (n) + 1) WAYS_16(4 * (n) + 2) WAYS_16(4 * (n) + 3)

/* Each case is a return address of its own. */
KEEP static void descend(int depth)
{
	if (!depth) {
		*page = 1;
		madvise(page, 1, MADV_DONTNEED);
		spin(10000);
		return;
	}
	seed = seed * 6364136223846793005 + 1442695040888963407;
	switch ((seed >> 40) % WAYS) {
		WAYS_64(0) WAYS_64(1) WAYS_64(2) WAYS_64(3)
	}
}

int main(int argc, char **argv)
{
	long faults = 0;

	page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (; argc > 1 && access(argv[1], F_OK) != 0; faults++)
		descend(DEPTH);
	printf("took %ld faults\n", faults);
	return 0;
}
