#include "source/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"

struct error *poller_open(struct poller *poller)
{
	*poller = (struct poller){
		.is_open = true,
		.fd = epoll_create1(EPOLL_CLOEXEC),
		.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
	};
	if (poller->fd < 0 || poller->timer_fd < 0)
		return error_system(errno, "cannot wait for input");
	return poller_watch(poller, poller->timer_fd);
}

void poller_release(struct poller *poller)
{
	if (!poller->is_open)
		return;
	cleanup_close(&poller->fd);
	cleanup_close(&poller->timer_fd);
	poller->is_open = false;
}

struct error *poller_watch(struct poller *poller, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (epoll_ctl(poller->fd, EPOLL_CTL_ADD, fd, &event) != 0 && errno != EPERM)
		return error_system(errno, "cannot wait for input");
	return NULL;
}

void poller_set_timer(struct poller *poller, uint64_t time_ns)
{
	struct itimerspec alarm = { 0 };

	if (time_ns != POLLER_NEVER)
		alarm.it_value = timespec_of(time_ns ?: 1);
	timerfd_settime(poller->timer_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
}

void poller_wait(struct poller *poller, uint64_t deadline_ns)
{
	epoll_wait(poller->fd, &(struct epoll_event){ 0 }, 1, clock_ms_until(deadline_ns));
}
