/* Functions whose calls, time, memory and page faults are known. The argument picks a scene. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

enum {
	THREADS = 4,
	PAGE_BYTES = 65536, /* a whole number of pages everywhere */
	STACK_BYTES = 65536,
};

static volatile long sink;
static long count;

static void nap(long ms)
{
	nanosleep(&(struct timespec){ 0, ms * 1000000 }, NULL);
	NO_TAIL_CALL();
}

static bool await_line(void)
{
	char letter;

	while (read(STDIN_FILENO, &letter, 1) == 1)
		if (letter == '\n')
			return true;
	return false;
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

KEEP long tick(long number)
{
	return number * 3 + 1;
}

KEEP void never_called(void)
{
	sink = 7;
}

static void *ticks(void *unused)
{
	for (long i = 0; i < count; i++)
		sink = tick(i);
	return NULL;
}

static void on_threads(void *(*run)(void *))
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, run, (void *)i))
			abort();
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void scene_count(void)
{
	ticks(NULL);
}

KEEP void inner(void)
{
	nap(20);
}

KEEP void outer(void)
{
	nap(10);
	inner();
	NO_TAIL_CALL();
}

KEEP void untraced_tail(void)
{
	nap(10);
}

KEEP void jumps_to_inner(void)
{
	inner();
}

KEEP void jumps_away(void)
{
	untraced_tail();
}

KEEP void jumps_to_library(void)
{
	usleep(10000);
}

static void (*volatile pointer)(void) = untraced_tail;

KEEP void jumps_through_pointer(void)
{
	pointer();
}

/* A nap after each call shows up in any function whose end is missed. */
static void scene_times(void)
{
	void (*const all[])(void) = { outer, jumps_to_inner, jumps_away, jumps_to_library,
				      jumps_through_pointer };

	for (size_t i = 0; i < sizeof(all) / sizeof(*all); i++) {
		all[i]();
		nap(5);
	}
}

KEEP void descend(long depth)
{
	depth ? descend(depth - 1) : nap(30);
	NO_TAIL_CALL();
}

KEEP void pong(long depth);

KEEP void ping(long depth)
{
	depth ? pong(depth - 1) : nap(30);
	NO_TAIL_CALL();
}

KEEP void pong(long depth)
{
	ping(depth);
	NO_TAIL_CALL();
}

KEEP long is_odd(long number);

KEEP long is_even(long number)
{
	return number ? is_odd(number - 1) : 1;
}

KEEP long is_odd(long number)
{
	return number ? is_even(number - 1) : 0;
}

/* Its loop begins at its first instruction. */
void count_down(long number);
__asm__(".text\n.p2align 2\n.type count_down, %function\n"
#ifdef __x86_64__
	"count_down: dec %rdi; jnz count_down; ret\n"
#else
	"count_down: subs x0, x0, 1; b.ne count_down; ret\n"
#endif
	".size count_down, . - count_down");

static void scene_recursion(void)
{
	descend(1000);
	ping(count);
	sink = is_even(1000);
	count_down(50);
	count_down(50);
}

KEEP void allocates_inner(void)
{
	void *volatile block = NULL;

	block = realloc(block, 300);
	block = realloc(block, 400000);
	free(block);
}

KEEP void allocates(void)
{
	void *volatile blocks[4] = { malloc(1000), calloc(20, 100), aligned_alloc(16, 64) };
	void *aligned;

	allocates_inner();
	blocks[3] = posix_memalign(&aligned, 8, 7) ? NULL : aligned;
	for (int i = 0; i < 4; i++)
		free(blocks[i]);
}

static void *allocate_often(void *unused)
{
	for (long i = 0; i < count; i++) {
		void *volatile untraced = malloc(99);

		allocates();
		free(untraced);
	}
	return NULL;
}

static void scene_memory(void)
{
	on_threads(allocate_often);
}

KEEP void touches(volatile char *pages, long page_count)
{
	for (long i = 0; i < page_count; i++)
		pages[i * PAGE_BYTES] = 1;
}

static void *fault(void *number)
{
	long page_count = 10 * ((long)number + 1);
	size_t size = (page_count + 1) * PAGE_BYTES;
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, size, MADV_NOHUGEPAGE);
	touches(pages, page_count);
	pages[page_count * PAGE_BYTES] = 1;
	return NULL;
}

static void scene_faults(void)
{
	/* The first probe that is single-stepped faults in a page of its own. */
	sink = tick(0);
	on_threads(fault);
}

static jmp_buf landing;

KEEP void leaps(void)
{
	nap(5);
	longjmp(landing, 1);
}

KEEP void calls_leaper(void)
{
	leaps();
	NO_TAIL_CALL();
}

static KEEP void tick_deeper(void)
{
	volatile char room[4096];

	room[0] = (char)tick(1);
	sink = (unsigned char)room[0];
}

KEEP void lands(void)
{
	if (!setjmp(landing))
		calls_leaper();
	nap(20);
	tick_deeper();
}

static void scene_longjmp(void)
{
	for (int i = 0; i < 3; i++)
		lands();
}

/* These scenes are a build of their own, as they change how returns are probed. */
#ifdef DARING
static ucontext_t contexts[2];

KEEP void yields(int from)
{
	swapcontext(&contexts[from], &contexts[!from]);
	NO_TAIL_CALL();
}

static void coroutine(void)
{
	for (;;)
		yields(1);
}

static void on_signal(int number)
{
	sink = tick(number);
}

KEEP void is_interrupted(void)
{
	raise(SIGUSR2);
	NO_TAIL_CALL();
}

/* The handler's stack lies above the one that it interrupts. */
static void scene_stacks(void)
{
	static char low_stack[STACK_BYTES];
	char high_stack[STACK_BYTES];

	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = low_stack, .ss_size = STACK_BYTES };
	makecontext(&contexts[1], coroutine, 0);
	sigaltstack(&(stack_t){ .ss_sp = high_stack, .ss_size = STACK_BYTES }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	for (long i = 0; i < count; i++) {
		yields(0);
		is_interrupted();
	}
}

static void scene_plugin(void)
{
	void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
	long (*function)(long) = (long (*)(long))dlsym(library, "tick");

	for (long i = 0; i < count; i++)
		sink = function(i);
}
#endif

KEEP pid_t forks(void)
{
	pid_t pid = fork();

	NO_TAIL_CALL();
	return pid;
}

static void scene_fork(void)
{
	pid_t pid = forks();
	int status;

	on_threads(ticks);
	if (pid == 0)
		_exit(42);
	if (waitpid(pid, &status, 0) != pid || !WIFEXITED(status) || WEXITSTATUS(status) != 42)
		abort();
}

static void *ticks_on_request(void *unused)
{
	for (say("ready"); await_line(); say("done")) {
		on_threads(ticks);
		ticks(NULL);
	}
	exit(0);
}

static void scene_serve(void)
{
	ticks_on_request(NULL);
}

static void scene_headless(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, ticks_on_request, NULL);
	pthread_exit(NULL);
}

/* Calls begun and calls finished, in the file "truth", and then a flag that stops the work. */
static atomic_long *truth;

static void *churn(void *unused)
{
	for (long i = 0; i < count; i++) {
		truth[0]++;
		if (tick(i) != i * 3 + 1)
			abort();
		truth[1]++;
	}
	return NULL;
}

static void scene_churn(void)
{
	truth = mmap(NULL, 3 * sizeof(*truth), PROT_READ | PROT_WRITE, MAP_SHARED,
		     open("truth", O_RDWR), 0);
	say("ready");
	await_line();
	while (!truth[2])
		on_threads(churn);
}

#ifdef HOSTILE
KEEP void hostile(void) __asm__("\"evil\033[2J;<b>\377\"");
#endif

KEEP void hostile(void)
{
	sink = 1;
}

static void scene_hostile(void)
{
	pthread_setname_np(pthread_self(), "a\nb\033[31m\377");
	hostile();
}

int main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
	{                                                                                          \
#name, scene_##name                                                                \
	}
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		SCENE(count),	 SCENE(times),	 SCENE(recursion), SCENE(memory),
		SCENE(faults),	 SCENE(longjmp), SCENE(fork),	   SCENE(serve),
		SCENE(headless), SCENE(churn),	 SCENE(hostile),
#ifdef DARING
		SCENE(stacks),	 SCENE(plugin),
#endif
	};

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (strcmp(argv[1], scenes[i].name) == 0) {
			scenes[i].play();
			return 0;
		}
	}
	return 3;
}
