/* beyond_copy CASE MS [TURN_MS]: stacks that the kernel's copy of 64 KiB does not hold. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "burn.h"

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static double length_ms;
static double turn_ms;
static void (*volatile chosen_leaf)(void);

/* Each of these two runs only under the caller of its name. */
KEEP static void first_leaf(void)
{
	BURN_MS(turn_ms);
}

KEEP static void second_leaf(void)
{
	BURN_MS(turn_ms);
	NO_TAIL_CALL();
}

/* Leaves the same bytes on the stack whoever calls it. */
KEEP static void descend(int depth)
{
	char padding[1024];

	USE(memset(padding, depth, sizeof(padding)));
	/* Some samples are shallow enough to show the caller. */
	if (depth == 90)
		spin(200000);
	if (depth)
		descend(depth - 1);
	else
		chosen_leaf();
	USE(padding);
}

KEEP static void first_caller(void)
{
	chosen_leaf = first_leaf;
	descend(100);
	NO_TAIL_CALL();
}

KEEP static void second_caller(void)
{
	chosen_leaf = second_leaf;
	descend(100);
	NO_TAIL_CALL();
}

KEEP static void two_callers(void)
{
	for (double until_ms = thread_cpu_ms() + length_ms; thread_cpu_ms() < until_ms;) {
		first_caller();
		second_caller();
	}
}

KEEP static void hot(char *bytes)
{
	char own[16];

	spin(300000);
	USE(own);
	USE(bytes);
}

KEEP static void large_frame(void)
{
	char table[100000];

	USE(memset(table, 1, sizeof(table)));
	FOR_CPU_MS(length_ms)
		hot(table);
}

/* Returns at once, so no watchpoint can vouch for its callers. */
KEEP static void brief_large_frame(void)
{
	char table[100000];

	hot(table);
	NO_TAIL_CALL();
}

KEEP static void brief_calls(void)
{
	FOR_CPU_MS(length_ms)
		brief_large_frame();
}

#ifdef __clang__
#define NO_FRAME_POINTER
#else
#define NO_FRAME_POINTER __attribute__((optimize("omit-frame-pointer")))
#endif

/* Has no frame pointer in any build by gcc, so the kernel's chain would skip its caller. */
KEEP NO_FRAME_POINTER static void without_pointer(void)
{
	brief_calls();
	NO_TAIL_CALL();
}

KEEP static void mixed(void)
{
	without_pointer();
	NO_TAIL_CALL();
}

KEEP static void with_unused_buffer(void)
{
	char line[20000];

	hot(line);
	NO_TAIL_CALL();
}

KEEP static void *thread_main(void *unused)
{
	FOR_CPU_MS(length_ms)
		with_unused_buffer();
	return unused;
}

KEEP static void untouched(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP static void *large_thread_main(void *unused)
{
	large_frame();
	return unused;
}

KEEP static void large_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, large_thread_main, NULL);
	pthread_join(thread, NULL);
}

KEEP static void in_coroutine(void)
{
	static char stack[1 << 20];
	ucontext_t own, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &own;
	makecontext(&coroutine, large_frame, 0);
	swapcontext(&own, &coroutine);
}

static volatile sig_atomic_t is_handled;

KEEP static void handler(int number)
{
	FOR_CPU_MS(length_ms)
		hot(NULL);
	is_handled = number;
}

KEEP static void interrupted(void)
{
	timer_t timer;

	timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 5000000 }, NULL);
	while (!is_handled)
		;
}

KEEP static void on_signal_stack(void)
{
	static char stack[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	interrupted();
	NO_TAIL_CALL();
}

#define CASE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = { CASE(two_callers), CASE(large_frame),    CASE(large_in_thread),
		      CASE(brief_calls), CASE(mixed),	       CASE(in_coroutine),
		      CASE(untouched),	 CASE(on_signal_stack) };

	for (size_t i = 0; argc >= 3 && i < sizeof(cases) / sizeof(*cases); i++)
		if (strcmp(argv[1], cases[i].name) == 0) {
			length_ms = strtod(argv[2], NULL);
			turn_ms = argc > 3 ? strtod(argv[3], NULL) : 0;
			cases[i].run();
			return 0;
		}
	fputs("usage: beyond_copy CASE MS [TURN_MS]\n", stderr);
	return 2;
}
