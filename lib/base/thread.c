#include "base/thread.h"

#include <signal.h>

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
