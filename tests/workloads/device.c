/*
 * device MILLISECONDS: the main loop of an embedded program, in two threads, for that much CPU
 * time. Its stacks are those of DEVICE_STACKS in tests/e2e/device_stacks.py.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

static volatile unsigned steps = 4000;
static long limit_ms;

/* It has no frame. */
KEEP unsigned checksum(unsigned count)
{
	unsigned sum = 1;

	for (unsigned i = 0; i < count; i++)
		sum = (sum >> 1) ^ (0xedb88320 & -((sum ^ i) & 1));
	USE(sum);
	return sum;
}

/* It is little but a prologue and an epilogue. */
KEEP unsigned short_call(unsigned a, unsigned b, unsigned c)
{
	char buffer[40];

	USE(buffer);
	return checksum(0) * a + b * checksum(1) + c;
}

KEEP void parse_frame(unsigned size)
{
	USE(alloca(size % 64 + 1));
	for (unsigned i = 0; i < size / 8; i++)
		USE(short_call(i, size, steps));
}

KEEP void receive(void)
{
	double scale = steps;

	parse_frame(steps);
	USE(checksum(steps * (unsigned)(scale * 0.0005)));
	USE((unsigned)scale);
}

KEEP int compare_keys(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b + (int)(checksum(2) & 0);
}

KEEP void sort_table(void)
{
	int keys[100];

	for (unsigned i = 0; i < 100; i++)
		keys[i] = (int)((i * 7919 + steps) % 1009);
	qsort(keys, 100, sizeof(*keys), compare_keys);
	USE(keys);
}

/* The kernel lays out a different frame for each of these two on ARM and i386. */
KEEP void on_signal(int number)
{
	USE(checksum(steps));
}

KEEP void on_signal_with_info(int number, siginfo_t *info, void *context)
{
	USE(checksum(steps + 1));
}

KEEP void notify(void)
{
	raise(SIGUSR1);
	raise(SIGUSR2);
	USE(0);
}

KEEP void run_loop(void)
{
	struct timespec used;

	do {
		receive();
		sort_table();
		notify();
		clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	} while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < limit_ms);
}

KEEP void *worker(void *argument)
{
	run_loop();
	usleep(20000);
	USE(argument);
	return argument;
}

int main(int argc, char **argv)
{
	struct sigaction plain = { .sa_handler = on_signal };
	struct sigaction with_info = { .sa_sigaction = on_signal_with_info,
				       .sa_flags = SA_SIGINFO };
	pthread_t thread;

	limit_ms = argc > 1 ? atol(argv[1]) : 1000;
	sigaction(SIGUSR1, &plain, NULL);
	sigaction(SIGUSR2, &with_info, NULL);
	pthread_create(&thread, NULL, worker, NULL);
	run_loop();
	pthread_join(thread, NULL);
	return 0;
}
