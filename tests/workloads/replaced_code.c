/*
 * Puts one build of `work` where another was, under DEPTH small frames. The builds differ only in
 * FRAME_BYTES, so the rule of the larger, applied to the smaller, skips some of those frames and
 * still arrives at a root.
 *
 *   replaced_code dlopen MS LIBRARY...   loads, runs and unloads each in turn
 *   replaced_code pid MS LIBRARY...      the same, but each runs in a child, all with one pid
 *   replaced_code exec MS PROGRAM...     runs its own `work`, and then executes the next
 *
 * It prints where each `work` lay. It stops its parent, the recorder, from before each change until
 * a little after, so that many samples meet what was known before.
 */
#include <dlfcn.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 16
#endif

#define DEPTH 20
#define STOPPED_MS 20

static pid_t recorder;

void work(void);

KEEP void work(void)
{
	volatile char padding[FRAME_BYTES];

	/* Without a call, the frame would lie in the red zone. */
	padding[0] = (char)getpid();
	spin(1000000);
	(void)padding[0];
}

KEEP static void descend(int depth, void (*leaf)(void))
{
	if (depth > 1)
		descend(depth - 1, leaf);
	else
		leaf();
	NO_TAIL_CALL();
}

KEEP static void repeat(void (*leaf)(void), double length_ms)
{
	dprintf(STDOUT_FILENO, "%p\n", (void *)leaf);
	for (double until_ms = thread_cpu_ms() + length_ms; thread_cpu_ms() < until_ms;) {
		descend(DEPTH, leaf);
		if (thread_cpu_ms() > until_ms - length_ms + STOPPED_MS)
			kill(recorder, SIGCONT);
	}
}

static pid_t fork_as(pid_t pid)
{
	struct clone_args args = { .exit_signal = SIGCHLD,
				   .set_tid = pid ? (uintptr_t)&pid : 0,
				   .set_tid_size = pid != 0 };

	return (pid_t)syscall(SYS_clone3, &args, sizeof(args));
}

int main(int argc, char **argv)
{
	pid_t child = 0;

	if (argc < 3)
		return 2;
	recorder = getppid();
	if (strcmp(argv[1], "exec") == 0) {
		repeat(work, atof(argv[2]));
		if (argc == 3)
			return 0;
		kill(recorder, SIGSTOP);
		argv[0] = argv[3];
		memmove(argv + 3, argv + 4, (argc - 3) * sizeof(*argv));
		return execv(argv[0], argv);
	}
	for (int i = 3; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		int forks = strcmp(argv[1], "pid") == 0;

		if (!library || (forks && (child = fork_as(child)) < 0))
			return 1;
		if (!child)
			repeat((void (*)(void))dlsym(library, "work"), atof(argv[2]));
		if (forks && !child)
			_exit(0);
		if (forks)
			waitpid(child, NULL, 0);
		if (i + 1 < argc)
			kill(recorder, SIGSTOP);
		dlclose(library);
	}
	return 0;
}
