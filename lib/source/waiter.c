#include "source/waiter.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"

struct error *waiter_open(struct waiter *waiter)
{
	*waiter = (struct waiter){
		.is_open = true,
		.fd = epoll_create1(EPOLL_CLOEXEC),
		.alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
	};
	if (waiter->fd < 0 || waiter->alarm_fd < 0)
		return error_system(errno, "cannot wait for input");
	return waiter_watch(waiter, waiter->alarm_fd);
}

void waiter_release(struct waiter *waiter)
{
	if (!waiter->is_open)
		return;
	cleanup_close(&waiter->fd);
	cleanup_close(&waiter->alarm_fd);
	waiter->is_open = false;
}

struct error *waiter_watch(struct waiter *waiter, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	if (epoll_ctl(waiter->fd, EPOLL_CTL_ADD, fd, &event) != 0 && errno != EPERM)
		return error_system(errno, "cannot wait for input");
	return NULL;
}

void waiter_set_alarm(struct waiter *waiter, uint64_t time_ns)
{
	struct itimerspec alarm = { 0 };

	if (time_ns != WAITER_NEVER)
		alarm.it_value = timespec_of(time_ns ?: 1);
	timerfd_settime(waiter->alarm_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
}

void waiter_wait(struct waiter *waiter, uint64_t deadline_ns)
{
	epoll_wait(waiter->fd, &(struct epoll_event){ 0 }, 1, clock_ms_until(deadline_ns));
}
