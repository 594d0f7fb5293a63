/*
 * Threads that stay in known places. The arguments pick them; each takes its name. The program
 * says "ready", answers each line of input with its counts, and ends with its input.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

static atomic_long harms, timeouts, signals, turns;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both_locked;

static KEEP void rest(void)
{
	for (;;)
		pause();
}

static KEEP void sleeper(void)
{
	rest();
	NO_TAIL_CALL();
}

static KEEP void spinner(void)
{
	for (;;)
		turns++;
}

static KEEP void cross(int first)
{
	pthread_mutex_lock(&locks[first]);
	pthread_barrier_wait(&both_locked);
	pthread_mutex_lock(&locks[!first]); /* the deadlock */
	NO_TAIL_CALL();
}

static KEEP void left(void)
{
	cross(0);
	NO_TAIL_CALL();
}

static KEEP void right(void)
{
	cross(1);
	NO_TAIL_CALL();
}

static KEEP void dive(int depth)
{
	volatile char room[8192];

	room[0] = 0;
	depth ? dive(depth - 1) : (void)pause();
	room[1] = room[0];
}

static KEEP void deep(void)
{
	dive(100);
	NO_TAIL_CALL();
}

static KEEP void poller(void)
{
	int fd = epoll_create1(0);
	struct epoll_event event;

	for (;;)
		epoll_wait(fd, &event, 1, 150) == 0 ? timeouts++ : harms++;
}

static KEEP void busy_poller(void)
{
	int fd = epoll_create1(0);
	struct epoll_event event;

	for (;;)
		harms += epoll_pwait2(fd, &event, 1, &(struct timespec){ 0, 20000 }, NULL) != 0;
}

static KEEP void signal_waiter(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	for (;;)
		harms += sigwaitinfo(&set, NULL) < 0;
}

static KEEP void writer(void)
{
	static char bytes[1 << 20];
	int ends[2];

	if (pipe(ends) == 0)
		harms += write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes);
}

static int held_child(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pause();
}

/* The parent of a vfork sleeps uninterruptibly. */
static KEEP void vforker(void)
{
	static _Alignas(16) char stack[65536];

	clone(held_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, NULL);
	NO_TAIL_CALL();
}

static KEEP void handler(int number)
{
	pause();
	NO_TAIL_CALL();
}

static KEEP void interrupted(void)
{
	static char stack[65536];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR2);
	NO_TAIL_CALL();
}

static void count_signal(int number)
{
	signals++;
}

static KEEP void signal_taker(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	signal(SIGRTMIN, count_signal);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	spinner();
}

static void *brief(void *unused)
{
	turns++;
	return NULL;
}

static KEEP void breeder(void)
{
	for (pthread_t thread; pthread_create(&thread, NULL, brief, NULL) == 0;)
		pthread_join(thread, NULL);
	harms++;
}

static KEEP void hostile(void)
{
	pthread_setname_np(pthread_self(), "a;b\n\033[2J\377");
	rest();
}

static KEEP void answer(void)
{
	char line[16];

	while (fgets(line, sizeof(line), stdin))
		dprintf(STDOUT_FILENO, "%ld %ld %ld %ld\n", harms, timeouts, signals, turns);
	exit(0);
}

static void *play(void *name)
{
#define ROLE(function)                                                                             \
	{                                                                                          \
#function, function                                                                \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} roles[] = {
		ROLE(sleeper), ROLE(spinner), ROLE(left),	 ROLE(right),
		ROLE(deep),    ROLE(poller),  ROLE(busy_poller), ROLE(signal_waiter),
		ROLE(writer),  ROLE(vforker), ROLE(interrupted), ROLE(signal_taker),
		ROLE(breeder), ROLE(hostile), ROLE(answer),
	};

	pthread_setname_np(pthread_self(), name);
	for (size_t i = 0; i < sizeof(roles) / sizeof(*roles); i++)
		if (strcmp(name, roles[i].name) == 0)
			roles[i].run();
	return NULL;
}

/* With the role "answer", the main thread exits. */
int main(int argc, char **argv)
{
	pthread_t thread;
	sigset_t set;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigaddset(&set, SIGRTMIN);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	pthread_barrier_init(&both_locked, NULL, 2);
	for (int i = 1; i < argc; i++)
		pthread_create(&thread, NULL, play, argv[i]);
	dprintf(STDOUT_FILENO, "ready\n");
	if (strcmp(argv[argc - 1], "answer") == 0)
		pthread_exit(NULL);
	answer();
}
