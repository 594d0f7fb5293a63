/*
 * Threads that take a known number of page faults, one for each fresh page that they touch.
 *   faults family       threads "small" (1000) and "large" (3000), and a process "child" (2000)
 *   faults later        "early" exists; after a byte on stdin it takes 1000, and "brief" (2000,
 *                       exits) and "lasting" (3000, stays) are born
 *   faults crowd N      N threads, which take 100 each after a byte on stdin
 *   faults births N     the same, born slowly: "ready" comes at the first, "born" at the last
 *   faults headless     the main thread exits, and another takes 1000 after a byte on stdin
 * All but the first print "ready", then "done", and exit at the end of stdin.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct job {
	const char *name;
	size_t pages;
	int waits;
	int stays;
};

static sem_t go;
static sem_t finished;

static void touch(size_t pages)
{
	size_t size = pages * getpagesize();
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += getpagesize())
		memory[at] = 1;
	munmap((void *)memory, size);
}

static void *work(void *argument)
{
	const struct job *job = argument;

	prctl(PR_SET_NAME, job->name);
	if (job->waits)
		sem_wait(&go);
	touch(job->pages);
	sem_post(&finished);
	while (job->stays)
		pause();
	return NULL;
}

static pthread_t start(void *(*run)(void *), const struct job *job)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 256 << 10);
	if (pthread_create(&thread, &small_stack, run, (void *)job) != 0)
		abort();
	return thread;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void release(long waiting, long working)
{
	for (long i = 0; i < waiting; i++)
		sem_post(&go);
	for (long i = 0; i < working; i++)
		sem_wait(&finished);
	say("done");
	while (getchar() != EOF)
		continue;
	exit(0);
}

static void family(void)
{
	pthread_t small = start(work, &(struct job){ "small", 1000 });
	pthread_t large = start(work, &(struct job){ "large", 3000 });

	pthread_join(small, NULL);
	pthread_join(large, NULL);
	if (fork() == 0)
		_exit(work(&(struct job){ "child", 2000 }) != NULL);
	wait(NULL);
}

static void later(void)
{
	start(work, &(struct job){ "early", 1000, 1, 1 });
	say("ready");
	getchar();
	pthread_join(start(work, &(struct job){ "brief", 2000 }), NULL);
	start(work, &(struct job){ "lasting", 3000, 1, 1 });
	getchar();
	release(2, 3);
}

static void crowd(long count, int is_slow)
{
	static const struct job job = { "crowd", 100, 1, 1 };

	for (long i = 0; i < count; i++) {
		start(work, &job);
		if (i == (is_slow ? 0 : count - 1))
			say("ready");
		if (is_slow)
			usleep(300);
	}
	if (is_slow)
		say("born");
	getchar();
	release(count, count);
}

static void *survive(void *unused)
{
	say("ready");
	getchar();
	touch(1000);
	release(0, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "family";

	sem_init(&go, 0, 0);
	sem_init(&finished, 0, 0);
	if (strcmp(mode, "later") == 0)
		later();
	if (argc > 2)
		crowd(atol(argv[2]), strcmp(mode, "births") == 0);
	if (strcmp(mode, "headless") == 0) {
		start(survive, NULL);
		pthread_exit(NULL);
	}
	family();
	return 0;
}
