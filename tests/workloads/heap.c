/*
 * Allocations whose sizes, stacks and fates are known. usage: heap CASE [ARGUMENT...]
 * Build it with -O1, so that each function keeps its frame and its name.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum {
	MB = 1000 * 1000,
	/* Far above any interval that the tests use, so that it is sampled for certain. */
	LARGE = 8 << 20,
};

static void *volatile sink;

static _Noreturn void fail(const char *what)
{
	fprintf(stderr, "heap: %s does not hold\n", what);
	exit(1);
}

SITE static void *wrapper(size_t size)
{
	return sink = malloc(size);
}

static inline __attribute__((always_inline)) void spend(size_t bytes, size_t size)
{
	for (size_t done = 0; done < bytes; done += size)
		free(wrapper(size));
}

SITE static void small_half(void)
{
	spend(500000, 50);
}

SITE static void medium_third(void)
{
	spend(300000, 3000);
}

SITE static void large_fifth(void)
{
	spend(200000, 200000);
}

/* A megabyte a round: 50, 30 and 20%. */
static void shares(char **arguments)
{
	for (long round = atol(arguments[0]); round > 0; round--) {
		small_half();
		medium_third();
		large_fifth();
	}
}

SITE static void churn(void)
{
	spend(50000, 250);
}

SITE static void leak(void)
{
	wrapper(1000);
}

/* 20 MB that stay, among 1 GB that does not. */
static void leaks(char **arguments)
{
	for (int round = 0; round < 20 * MB / 1000; round++) {
		churn();
		leak();
	}
}

#define DEFINE_SITE(name, call)                                                                    \
	SITE static void *name(void)                                                               \
	{                                                                                          \
		void *block = (call);                                                              \
                                                                                                   \
		return sink = block;                                                               \
	}

DEFINE_SITE(by_malloc, malloc(LARGE))
DEFINE_SITE(by_calloc, calloc(LARGE / 8, 8))
DEFINE_SITE(by_realloc, realloc(sink = NULL, LARGE))
DEFINE_SITE(by_reallocarray, reallocarray(NULL, LARGE / 8, 8))
DEFINE_SITE(by_memalign, memalign(64, LARGE))
DEFINE_SITE(by_aligned_alloc, aligned_alloc(64, LARGE))
DEFINE_SITE(by_posix_memalign, posix_memalign((void **)&sink, 64, LARGE) ? NULL : sink)
DEFINE_SITE(by_valloc, valloc(LARGE))
DEFINE_SITE(before_growth, malloc(LARGE))
DEFINE_SITE(growth, realloc(sink, 2 * LARGE))
DEFINE_SITE(before_failed_growth, malloc(LARGE))
DEFINE_SITE(freed_after_failed_growth, malloc(LARGE))
DEFINE_SITE(before_shrinking_to_nothing, malloc(LARGE))
DEFINE_SITE(in_parent, malloc(LARGE))
DEFINE_SITE(in_child, malloc(LARGE))
DEFINE_SITE(before_exec, malloc(LARGE))
DEFINE_SITE(at_peak, malloc(10 * LARGE))
DEFINE_SITE(kept, malloc(LARGE))
DEFINE_SITE(handed_over, malloc(LARGE))

static volatile size_t too_much = SIZE_MAX / 4;

/* Each function twice: one block is freed and one is kept. */
static void relatives(char **arguments)
{
	void *(*const sites[])(void) = { by_malloc,	    by_calloc,	 by_realloc,
					 by_reallocarray,   by_memalign, by_aligned_alloc,
					 by_posix_memalign, by_valloc };

	for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++) {
		free(sites[i]());
		sites[i]();
	}
	before_growth();
	growth();
	CHECK(!realloc(before_failed_growth(), too_much));
	CHECK(!realloc(freed_after_failed_growth(), too_much));
	free(sink);
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI) */
	free(realloc(before_shrinking_to_nothing(), 0));
	CHECK(!(sink = malloc(too_much)));
}

static void *exchange;

static void *swap_blocks(void *unused)
{
	for (int i = 0; i < 200; i++)
		free(__atomic_exchange_n(&exchange, handed_over(), __ATOMIC_SEQ_CST));
	return kept();
}

static void threads(char **arguments)
{
	pthread_t workers[4];

	for (int i = 0; i < 4; i++)
		pthread_create(&workers[i], NULL, swap_blocks, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(workers[i], NULL);
	free(exchange);
}

static void await_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && status == 0);
}

/* One child frees its copy of the parent's block and keeps its own. Another runs the arguments. */
static void forks(char **arguments)
{
	void *inherited = in_parent();

	if (!fork()) {
		free(inherited);
		in_child();
		_exit(0);
	}
	await_child();
	if (!fork()) {
		before_exec();
		execvp(arguments[0], arguments);
		_exit(127);
	}
	await_child();
}

static void pause_ms(long length_ms)
{
	nanosleep(&(struct timespec){ 0, length_ms * 1000 * 1000 }, NULL);
}

/* The pauses only set the phases apart in time. */
static void peak(char **arguments)
{
	kept();
	pause_ms(100);

	void *block = at_peak();

	pause_ms(100);
	free(block);
	pause_ms(100);
}

static void exits(char **arguments)
{
	if (!fork()) {
		in_child();
		pause_ms(100);
		_exit(0);
	}
	await_child();
	pause_ms(100);
	kept();
	pause_ms(100);
}

SITE static void descend(int depth)
{
	volatile char padding[1000];

	padding[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		kept();
}

static void coroutine(void)
{
	by_malloc();
}

static void handler(int number)
{
	by_calloc();
}

/*
 * Far down the thread's stack, in a signal handler, and on a stack right below unreadable memory.
 */
static void stacks(char **arguments)
{
	static ucontext_t caller, callee;
	char *memory = mmap(NULL, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	descend(200);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	mprotect(memory, 1 << 16, PROT_READ | PROT_WRITE);
	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = 1 << 16 };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}

/* Prints what a program can see of itself. */
static void state(char **arguments)
{
	sigset_t mask;

	CHECK(!dlerror());
	errno = EDOM;
	free(by_malloc());
	CHECK(errno == EDOM);
	CHECK(!(sink = malloc(too_much)) && errno == ENOMEM);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int number = 1; number < SIGSYS; number++)
		printf("%d%d", sigismember(&mask, number), signal(number, SIG_DFL) == SIG_DFL);
	for (int i = 0; i < 20; i++)
		printf(" %d", dup(0));
	puts("");
}

/*
 * Allocates, waits for a line, frees, allocates and frees much more, and waits for the input's end.
 */
static void steps(char **arguments)
{
	static void *blocks[20000];

	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		blocks[i] = wrapper(1000);
	puts("allocated");
	fflush(stdout);
	getchar();
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(blocks[i]);
	spend(5 * MB, 1000);
	puts("freed");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}

static void plugin(char **arguments)
{
	int (*run)(void) = dlsym(dlopen(arguments[0], RTLD_NOW), "run_plugin");

	CHECK(run && run() == 0);
}

#ifdef OWN_MALLOC
void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	return __libc_malloc(size);
}
#endif

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* So many times a malloc of 16 bytes up to a size, and a free. Prints the nanoseconds for each. */
static void pairs(char **arguments)
{
	static void *slots[256];
	long count = atol(arguments[0]), most = atol(arguments[1]);
	uint32_t random = 1;
	double start_ns = now_ns();

	for (long i = 0; i < count; i++) {
		random = random * 1664525 + 1013904223;
		free(slots[i % 256]);
		sink = slots[i % 256] = malloc(16 + ((uint64_t)random * (most - 16) >> 32));
	}
	printf("%.2f\n", (now_ns() - start_ns) / (double)count);
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(char **arguments);
	} cases[] = { { "shares", shares },   { "leaks", leaks }, { "relatives", relatives },
		      { "threads", threads }, { "forks", forks }, { "peak", peak },
		      { "exits", exits },     { "state", state }, { "stacks", stacks },
		      { "steps", steps },     { "pairs", pairs }, { "plugin", plugin } };

	for (size_t i = 0; count > 1 && i < sizeof(cases) / sizeof(*cases); i++)
		if (strcmp(arguments[1], cases[i].name) == 0) {
			cases[i].run(arguments + 2);
			return 0;
		}
	return 2;
}
