#include "../support/unit.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "target/threads.h"

enum {
	CHAINS = 8,
	PAUSE_US = 300,
	LISTINGS = 5000,
};

static void start_link(void);

/* A thread starts its successor before it exits, so each chain always has one. */
static void *run_link(void *unused)
{
	pthread_detach(pthread_self());
	usleep(PAUSE_US);
	start_link();
	return NULL;
}

static void start_link(void)
{
	pthread_t thread;

	while (pthread_create(&thread, NULL, run_link, NULL) != 0)
		continue;
}

static pid_t start_chains(void)
{
	int ready[2];
	char byte;

	require(pipe(ready) == 0);

	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (int i = 0; i < CHAINS; i++)
			start_link();
		close(ready[1]);
		for (;;)
			pause();
	}
	close(ready[1]);
	require(pid > 0 && read(ready[0], &byte, 1) == 0);
	close(ready[0]);
	return pid;
}

static void a_thread_that_exits_hides_no_others(void **state)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	pid_t pid = start_chains();
	int short_listings = 0;

	for (int i = 0; i < LISTINGS; i++) {
		threads.count = 0;
		assert_ok(threads_add_ids(pid, &threads));
		short_listings += threads.count < 1 + CHAINS;
		usleep(100);
	}
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	assert_int_equal(short_listings, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_that_exits_hides_no_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
