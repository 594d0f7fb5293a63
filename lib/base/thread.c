#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/machine.h"

struct error *thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			   void *argument)
{
	sigset_t blocked;
	sigset_t before;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);

	int code = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return error_hint(error_system(code, "cannot start a thread"),
				  "raise the limit on processes (ulimit -u) or memory (ulimit -v)");
	pthread_setname_np(*thread, name);
	return NULL;
}

void thread_ask_for_larger_share(void)
{
	if (sched_getscheduler(0) == SCHED_OTHER && !machine_is_small())
		setpriority(PRIO_PROCESS, gettid(), -20);
}

void thread_ask_for_promptness(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} short_slices = { sizeof(short_slices), SCHED_OTHER, .runtime_ns = 200 * NS_PER_US };

	/* Among thousands of runnable threads, even nice -20 is scheduled too late. */
	if (sched_getscheduler(0) != SCHED_OTHER ||
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0)
		return;
	thread_ask_for_larger_share();
	short_slices.nice = getpriority(PRIO_PROCESS, gettid());
	syscall(SYS_sched_setattr, 0, &short_slices, 0);
}
