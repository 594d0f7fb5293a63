/* Waits for the target to end, and meanwhile passes orders and signals on to the recorder. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "record/recorder.h"

struct record_run {
	struct recorder *recorder;
	struct target *target;
	struct control *control;
	int signal_fd;
	int lifeline_fd;
	uint64_t resume_ns; /* when the delay is over; 0 if there is none */
};

static void record_run_release(struct record_run *run)
{
	control_cleanup(&run->control);
	cleanup_close(&run->signal_fd);
}

/* target_create has blocked them. */
static struct error *watch_user_signals(struct record_run *run)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	run->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return run->signal_fd < 0 ? error_system(errno, "cannot watch for signals") : NULL;
}

static struct error *take_orders(struct record_run *run)
{
	AUTO_ARRAY struct orders orders = { 0 };

	TRY(control_read(run->control, &orders));
	ARRAY_EACH(order, &orders) {
		if (*order == ORDER_PAUSE || *order == ORDER_RESUME)
			run->resume_ns = 0;
		if (*order == ORDER_QUIT)
			target_stop(run->target);
		else
			recorder_order(run->recorder, *order);
	}
	return NULL;
}

static struct error *await_news(struct record_run *run, bool *has_failed)
{
	struct pollfd watched[] = {
		{ recorder_failure_fd(run->recorder), POLLIN },
		{ run->control ? control_fd(run->control) : -1, POLLIN },
		{ run->signal_fd, POLLIN },
		{ run->lifeline_fd, POLLIN },
		{ target_fd(run->target), POLLIN },
	};
	struct signalfd_siginfo signal;
	char ignored[256];

	if (poll(watched, COUNT_OF(watched), run->resume_ns ? clock_ms_until(run->resume_ns) : -1) <
		    0 &&
	    errno != EINTR)
		return error_system(errno, "cannot wait for the target");
	*has_failed = watched[0].revents;
	if (watched[1].revents)
		TRY(take_orders(run));
	if (watched[2].revents && read(run->signal_fd, &signal, sizeof(signal)) > 0)
		recorder_order(run->recorder, ORDER_SNAPSHOT);
	if (watched[3].revents && read(run->lifeline_fd, ignored, sizeof(ignored)) <= 0)
		target_stop(run->target);
	if (run->resume_ns && clock_now_ns() >= run->resume_ns) {
		run->resume_ns = 0;
		recorder_order(run->recorder, ORDER_RESUME);
	}
	return NULL;
}

static struct error *run_until_over(struct recorder *recorder, const struct record_options *options,
				    struct target *target)
{
	SCOPED(record_run)
	run = { recorder, target, NULL, -1, options->lifeline_fd ? *options->lifeline_fd : -1 };
	bool has_failed = false;

	TRY(watch_user_signals(&run));
	if (options->control)
		TRY(control_create(options->control, options->messages, &run.control));
	TRY(recorder_start(recorder));
	TRY(target_start(target));
	run.resume_ns = options->delay_ns ? clock_now_ns() + options->delay_ns : 0;
	while (!has_failed && !target_is_over(target))
		TRY(await_news(&run, &has_failed));
	return NULL;
}

struct error *recorder_run(struct recorder *recorder, const struct record_options *options,
			   struct target *target, struct record_summary *summary)
{
	struct error *error = run_until_over(recorder, options, target);

	return error_first(error, recorder_finish(recorder, summary));
}
