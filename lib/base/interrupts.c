#include "base/interrupts.h"

#include <errno.h>
#include <sys/signalfd.h>

struct error *interrupts_catch(struct interrupts *interrupts)
{
	struct sigaction on_hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	interrupts->fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (interrupts->fd < 0)
		return error_system(errno, "cannot watch for signals");
	pthread_sigmask(SIG_BLOCK, &caught, &interrupts->mask_before);
	interrupts->is_catching = true;
	return NULL;
}

bool interrupts_take(struct interrupts *interrupts)
{
	struct signalfd_siginfo pending[3];

	return interrupts->is_catching && read(interrupts->fd, pending, sizeof(pending)) > 0;
}

void interrupts_release(struct interrupts *interrupts)
{
	if (!interrupts->is_catching)
		return;
	close(interrupts->fd);
	pthread_sigmask(SIG_SETMASK, &interrupts->mask_before, NULL);
	interrupts->is_catching = false;
}
