/*
 * crowd MODE ...: many threads or processes.
 *   threads COUNT MS   each thread spends MS of CPU time
 *   churn              for ever, a few threads at a time; each spends 20 ms, and prints its id
 *   orphan             the main thread exits, and another works for ever
 *   pair               two threads, `left` and `right`, work for ever; prints their ids
 *   processes COUNT    each runs this program again, to do nothing
 */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
	FOR_EVER_MS = 120000
};

static double length_ms = FOR_EVER_MS;
static pthread_barrier_t all_born;

KEEP static void *work(void *name)
{
	if (name)
		pthread_setname_np(pthread_self(), name);
	if (name && printf("%d\n", gettid()))
		fflush(stdout);
	BURN_MS(length_ms);
	return NULL;
}

static void *work_together(void *unused)
{
	pthread_barrier_wait(&all_born);
	return work(unused);
}

static void run_threads(long count, void *(*run)(void *), char **names)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], &small, run, names ? names[i] : NULL) != 0)
			exit(1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void run_processes(char *program, long count)
{
	for (pid_t child; count > 0; count--)
		if (posix_spawn(&child, program, NULL, NULL, (char *[]){ program, NULL },
				environ) != 0 ||
		    wait(NULL) < 0)
			exit(1);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (strcmp(mode, "threads") == 0) {
		length_ms = atof(argv[3]);
		pthread_barrier_init(&all_born, NULL, atoi(argv[2]));
		run_threads(atol(argv[2]), work_together, NULL);
	} else if (strcmp(mode, "churn") == 0) {
		for (length_ms = 20;;)
			run_threads(2, work, (char *[]){ "born", "born" });
	} else if (strcmp(mode, "orphan") == 0) {
		pthread_create(&thread, NULL, work, "orphan");
		pthread_exit(NULL);
	} else if (strcmp(mode, "pair") == 0) {
		run_threads(2, work, (char *[]){ "left", "right" });
	} else if (strcmp(mode, "processes") == 0) {
		run_processes(argv[0], atol(argv[2]));
	}
	return 0;
}
