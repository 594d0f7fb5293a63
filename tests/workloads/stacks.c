/* stacks CASE MS: spends that much CPU time in stacks of a known shape. See e2e/stack_cases.py. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

#define REPEAT_FOR_MS(length_ms, statement)                                                        \
	FOR_CPU_MS(length_ms)                                                                      \
		for (unsigned round = 0; round < 20000; round++)                                   \
	statement

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static double length_ms;
static const char *volatile word = "a";

KEEP static void burn(double ms)
{
	BURN_MS(ms);
}

KEEP static long tiny_leaf(long value)
{
	return value + 1;
}

/* Nearly all of it is saving and restoring registers. */
KEEP static long tiny_saver(long a, long b, long c, long d)
{
	return tiny_leaf(a) * a + b * tiny_leaf(c) + c * d;
}

KEEP static void in_prologues(void)
{
	REPEAT_FOR_MS(length_ms, USE(tiny_saver(round, 1, 2, 3)));
}

KEEP static void in_stubs(void)
{
	REPEAT_FOR_MS(length_ms, USE(strlen(word)));
}

KEEP static void in_vdso(void)
{
	struct timespec now;

	REPEAT_FOR_MS(length_ms, clock_gettime(CLOCK_MONOTONIC, &now));
}

static volatile sig_atomic_t was_handled;

KEEP static void handler(int number)
{
	(void)number;
	burn(length_ms);
	was_handled = 1;
}

KEEP static void interrupted(void)
{
	ualarm(1000, 0);
	while (!was_handled)
		spin(100000);
}

KEEP static void in_handler(void)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler }, NULL);
	interrupted();
	NO_TAIL_CALL();
}

/* Alignment with alloca makes gcc describe the frame by expressions. */
KEEP static void realigned(size_t size)
{
	char aligned[64] __attribute__((aligned(64)));

	USE(aligned);
	USE(alloca(size));
	USE(tiny_leaf(1));
}

KEEP static void in_realigned(void)
{
	REPEAT_FOR_MS(length_ms, realigned(round % 200 + 1));
}

KEEP __attribute__((noreturn)) static void never_returns(void)
{
	burn(length_ms);
	_exit(0);
}

/* Its return address is the first byte after it. */
KEEP static void ends_in_call(void)
{
	never_returns();
}

KEEP static int compare(const void *a, const void *b)
{
	burn(length_ms);
	return *(const int *)a - *(const int *)b;
}

KEEP static void in_callback(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare);
	USE(numbers);
}

KEEP static void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		burn(length_ms);
	NO_TAIL_CALL();
}

KEEP static void in_recursion(void)
{
	recurse(300);
	NO_TAIL_CALL();
}

KEEP static void coroutine_main(void)
{
	burn(length_ms);
	NO_TAIL_CALL();
}

KEEP static void in_coroutine(void)
{
	static char stack[64 << 10];
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, coroutine_main, 0);
	swapcontext(&caller, &coroutine);
}

KEEP static void in_child(void)
{
	if (fork() == 0)
		never_returns();
	wait(NULL);
	NO_TAIL_CALL();
}

KEEP static void *thread_main(void *unused)
{
	burn(length_ms);
	return unused;
}

KEEP static void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(in_prologues), CASE(in_stubs),	CASE(in_vdso),	   CASE(in_handler),
		CASE(in_realigned), CASE(ends_in_call), CASE(in_callback), CASE(in_recursion),
		CASE(in_coroutine), CASE(in_child),	CASE(in_thread),
	};

	for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(*cases); i++)
		if (strcmp(argv[1], cases[i].name) == 0) {
			length_ms = atof(argv[2]);
			cases[i].run();
			return 0;
		}
	fputs("usage: stacks CASE MS\n", stderr);
	return 2;
}
