#include "sampler/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/saturating.h"
#include "perf/open.h"

/* The kernel disables the event from an interrupt that follows the hit, well within this time. */
#define DISABLE_DELAY_NS (200 * NS_PER_US)

bool watchpoint_set(struct watchpoint *watchpoint, uint32_t tid, uint64_t address)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.sample_period = 1,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ (pid_t)tid, -1, -1, -1 });
	uint64_t before_ns = clock_perf_ns();

	/* This enables it for one hit, so a word that becomes a busy variable costs one trap. */
	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) != 0)
		return false;
	*watchpoint = (struct watchpoint){ .fd = take_fd(&fd), .unwritten_until_ns = before_ns };
	return true;
}

void watchpoint_clear(struct watchpoint *watchpoint)
{
	close(watchpoint->fd);
}

static void update(struct watchpoint *watchpoint)
{
	uint64_t before_ns = clock_perf_ns();
	struct {
		uint64_t hits;
		uint64_t running_ns;
	} reading;

	if (read(watchpoint->fd, &reading, sizeof(reading)) != sizeof(reading)) {
		watchpoint->was_hit = true;
		return;
	}

	uint64_t ran_ns = reading.running_ns - watchpoint->running_ns;

	watchpoint->running_ns = reading.running_ns;
	watchpoint->was_hit = reading.hits;
	/*
	 * The hit stopped the event's clock, and a thread cannot run for longer than time passes.
	 */
	if (watchpoint->was_hit)
		watchpoint->unwritten_until_ns += saturating_sub(ran_ns, DISABLE_DELAY_NS);
	else
		watchpoint->unwritten_until_ns = before_ns;
}

bool watchpoints_work(void)
{
	volatile uint64_t word = 0;
	struct watchpoint watchpoint;
	uint64_t reading[2] = { 0 };

	if (!watchpoint_set(&watchpoint, 0, (uintptr_t)&word))
		return false;
	word = 1;

	bool has_fired = read(watchpoint.fd, reading, sizeof(reading)) > 0 && reading[0];

	watchpoint_clear(&watchpoint);
	return has_fired;
}

bool watchpoint_was_unwritten(struct watchpoint *watchpoint, uint64_t time_ns)
{
	if (time_ns > watchpoint->unwritten_until_ns && !watchpoint->was_hit)
		update(watchpoint);
	return time_ns <= watchpoint->unwritten_until_ns;
}
