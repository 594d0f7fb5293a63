/*
 * frames ROUNDS: a short run through many kinds of stack frame and a good part of the C library, to
 * be single-stepped. It uses no signals and no child processes.
 */
#include <alloca.h>
#include <fnmatch.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile long sink;
static jmp_buf escape;

KEEP static long leaf(long value)
{
	return value * 3 + sink;
}

static long (*volatile indirect)(long) = leaf;

KEEP static long saves_registers(long a, long b, long c, long d)
{
	return leaf(a) * a + b * indirect(c) + c * d;
}

KEEP static long has_early_exit(long value)
{
	if (value % 2)
		return 0;
	return saves_registers(value, 1, 2, 3) + leaf(value);
}

KEEP static long tail_calls(long value)
{
	return value % 3 ? has_early_exit(value + 1) : indirect(leaf(value));
}

KEEP static long takes_many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	return indirect(a + b + c + d) + e + f + g + h + i;
}

KEEP static long has_large_frame(long value)
{
	char buffer[20000];

	buffer[value] = 1;
	USE(buffer);
	return takes_many(value, sink, sink, sink, sink, sink, sink, sink, sink) + buffer[value];
}

KEEP static long is_realigned(long value)
{
	char aligned[64] __attribute__((aligned(64)));

	USE(aligned);
	USE(alloca(value * 16 + 1));
	return tail_calls(value) + 1;
}

KEEP static long recurses(long depth)
{
	long result = depth ? recurses(depth - 1) : is_realigned(2);

	USE(result);
	return result;
}

KEEP static long sums(int count, ...)
{
	va_list list;
	long sum = 0;

	va_start(list, count);
	while (count--)
		sum += leaf(va_arg(list, long));
	va_end(list);
	return sum;
}

KEEP static long interprets(const char *program)
{
	for (long value = 0;; program++)
		// clang-format off
		switch (*program) {
		case 'a': value += leaf(value); break;
		case 'b': value ^= tail_calls(value); break;
		case 'c': value -= has_large_frame(value & 7); break;
		case 'd': value += recurses(3); break;
		case 'e': value *= sums(2, value, 2L); break;
		case 'f': value = is_realigned(value & 3); break;
		case 'g': value >>= 1; break;
		case 'x': abort();
		default: return value;
		}
	// clang-format on
}

KEEP __attribute__((noreturn)) static void throws(void)
{
	sink = has_early_exit(2);
	longjmp(escape, 1);
}

KEEP static void catches(void)
{
	if (!setjmp(escape))
		throws();
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

KEEP static void uses_library(int round)
{
	char *words[5];
	char text[64];
	struct timespec now;
	int number;

	for (int i = 0; i < 5; i++) {
		snprintf(text, sizeof(text), i ? "%d%s" : "%d%s %.2f", (round + i) * 7 % 5, "x",
			 0.37);
		words[i] = strdup(text);
	}
	qsort(words, 5, sizeof(*words), compare);
	sink = sscanf(words[0], "%d", &number) + (long)strtod("1.5", NULL) + fnmatch("*x", text, 0);
	for (int i = 0; i < 5; i++)
		free(words[i]);
	clock_gettime(CLOCK_MONOTONIC, &now);
}

static void *thread_main(void *argument)
{
	sink = interprets("abdf");
	return argument;
}

KEEP __attribute__((noreturn)) static void never_returns(int rounds)
{
	for (int round = 0;; round++) {
		if (round == rounds)
			exit(0);
		sink = interprets("abcdefgabcdefg");
		catches();
		uses_library(round);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
	never_returns(argc > 1 ? atoi(argv[1]) : 1);
}
