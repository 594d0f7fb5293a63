/*
 * stall_meter SECONDS COMMAND...
 * Spins on the clock, while COMMAND runs as its child with this process's id for an argument PID.
 * Prints as JSON how long it was kept from running, and what the command used.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ATTACH_S 2.0
#define LEAST_STALL_S 8e-6

struct stalls {
	double longest_s, total_s;
};

static double read_s(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static struct stalls spin(double seconds)
{
	struct stalls stalls = { 0 };
	unsigned turns = 0;
	double last_s = read_s(CLOCK_MONOTONIC), end_s = last_s + seconds;

	while (last_s < end_s) {
		/* Reading the clock is slow for an emulator. */
		for (volatile int i = 0; i < 50; i++)
			;
		/* So that some samples are in the kernel, and need its names. */
		if (++turns % 16 == 0)
			getppid();

		double now_s = read_s(CLOCK_MONOTONIC), gap_s = now_s - last_s;

		stalls.total_s += gap_s > LEAST_STALL_S ? gap_s : 0;
		stalls.longest_s = gap_s > stalls.longest_s ? gap_s : stalls.longest_s;
		last_s = now_s;
	}
	return stalls;
}

int main(int argc, char **argv)
{
	double seconds = strtod(argv[1], NULL);
	struct rusage usage;
	clockid_t its_clock;
	char pid[16];
	int status;

	snprintf(pid, sizeof(pid), "%d", getpid());
	for (int i = 2; i < argc; i++)
		argv[i] = strcmp(argv[i], "PID") == 0 ? pid : argv[i];

	pid_t child = fork();

	if (child == 0) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	clock_getcpuclockid(child, &its_clock);

	struct stalls attach = spin(ATTACH_S);
	double attach_cpu_s = read_s(its_clock);
	struct stalls steady = spin(seconds);
	double cpu_s = read_s(its_clock) - attach_cpu_s;

	kill(child, SIGINT);
	wait4(child, &status, 0, &usage);
	printf("{\"attach_stall_ms\": %f, \"attach_cpu_ms\": %f, \"later_stall_ms\": %f, "
	       "\"cpu_percent\": %f, \"stalled_percent\": %f, \"peak_bytes\": %ld}\n",
	       1e3 * attach.longest_s, 1e3 * attach_cpu_s, 1e3 * steady.longest_s,
	       100 * cpu_s / seconds, 100 * steady.total_s / seconds, usage.ru_maxrss * 1024);
	return 0;
}
