#include "selftest/workloads.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/* Keeps a function whole and under its own name: no inlining, cloning, merging or checks. */
#ifdef __clang__
#define AS_WRITTEN __attribute__((noinline, no_sanitize("address", "undefined", "coverage")))
#else
#define AS_WRITTEN __attribute__((noipa))
#endif

#define WORKLOAD_FUNCTION(name, ...)                                                               \
	AS_WRITTEN void name(__VA_ARGS__);                                                         \
	AS_WRITTEN void name(__VA_ARGS__)

/* Takes room in the frame. After a call, it also keeps that call from becoming a jump. */
#define KEEP_ON_STACK(array) __asm__ volatile("" : : "r"(array) : "memory")

/*
 * The two chains do the same work in short calls, so that many samples fall in prologues and
 * epilogues. Their frames differ, so registers from another moment give a wrong caller.
 */
#define DEFINE_CHAIN(name, frame_bytes)                                                            \
	WORKLOAD_FUNCTION(name##_leaf, uint64_t *state)                                            \
	{                                                                                          \
		char frame[frame_bytes];                                                           \
                                                                                                   \
		for (int i = 0; i < 8; i++)                                                        \
			*state = (*state ^ *state >> 29) * UINT64_C(0x9e3779b97f4a7c15) + 1;       \
		KEEP_ON_STACK(frame);                                                              \
	}                                                                                          \
	WORKLOAD_FUNCTION(name##_inner, uint64_t *state)                                           \
	{                                                                                          \
		char frame[2 * (frame_bytes)];                                                     \
                                                                                                   \
		name##_leaf(state);                                                                \
		KEEP_ON_STACK(frame);                                                              \
	}                                                                                          \
	WORKLOAD_FUNCTION(name, uint64_t *state, uint64_t rounds)                                  \
	{                                                                                          \
		while (rounds--)                                                                   \
			name##_inner(state);                                                       \
		KEEP_ON_STACK(state);                                                              \
	}

DEFINE_CHAIN(workload_heavy, 144)
DEFINE_CHAIN(workload_light, 208)

/* A longer batch of calls was stalled by a hypervisor, and no samples are due for that time. */
#define LONGEST_BATCH_NS (10 * NS_PER_MS)

static uint64_t thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

WORKLOAD_FUNCTION(workload_choose, uint64_t duration_ns)
{
	uint64_t state = 1;

	for (uint64_t spent_ns = 0, before_ns = thread_cpu_ns(); spent_ns < duration_ns;) {
		for (int i = 0; i < 32; i++) {
			/*
			 * Lengths vary, so that the samples cannot fall into step with the calls.
			 */
			uint64_t rounds = 256 + (state >> 40) % 1024;

			workload_heavy(&state, rounds * WORKLOAD_HEAVY_PERCENT /
						       (100 - WORKLOAD_HEAVY_PERCENT));
			workload_light(&state, rounds);
		}

		uint64_t now_ns = thread_cpu_ns();

		spent_ns += MIN(now_ns - before_ns, LONGEST_BATCH_NS);
		before_ns = now_ns;
	}
}

WORKLOAD_FUNCTION(workload_recurse, unsigned depth, uint64_t duration_ns)
{
	char frame[96];

	if (depth > 1)
		workload_recurse(depth - 1, duration_ns);
	else
		workload_choose(duration_ns);
	KEEP_ON_STACK(frame);
}

WORKLOAD_FUNCTION(workload_stacks, uint64_t duration_ns)
{
	workload_recurse(WORKLOAD_DEPTH, duration_ns);
	KEEP_ON_STACK(&duration_ns);
}

static void run_loop(void)
{
	uint64_t rounds = WORKLOAD_LOOP_ROUNDS;

#if defined(__x86_64__)
	__asm__ volatile("1: sub $1, %0\n\tjnz 1b" : "+r"(rounds) : : "cc");
#elif defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(rounds) : : "cc");
#endif
	KEEP_ON_STACK(&rounds);
}

static struct error *cause_page_faults(void)
{
	enum {
		PAGES = 16 /* too few for a huge page */
	};
	size_t page_bytes = getpagesize();
	volatile char *pages = mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return error_system(errno, "cannot map memory");
	madvise((void *)pages, PAGES * page_bytes, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < WORKLOAD_PAGE_FAULTS; i++) {
		if (i % PAGES == 0)
			madvise((void *)pages, PAGES * page_bytes, MADV_DONTNEED);
		pages[i % PAGES * page_bytes] = 1;
	}
	munmap((void *)pages, PAGES * page_bytes);
	return NULL;
}

const char *const selftest_workload_names[] = {
	[WORKLOAD_IDLE] = "idle",
	[WORKLOAD_FAULTS] = "faults",
	[WORKLOAD_LOOP] = "loop",
	[WORKLOAD_STACKS] = "stacks",
	NULL,
};

struct error *selftest_run_workload(enum selftest_workload workload, uint64_t duration_ns)
{
	if (workload == WORKLOAD_LOOP)
		run_loop();
	if (workload == WORKLOAD_STACKS)
		workload_stacks(duration_ns);
	return workload == WORKLOAD_FAULTS ? cause_page_faults() : NULL;
}
