/*
 * Open events: which of them have a counter, and what reading them gives. Groups that do not fit
 * on a PMU together take turns, as in the kernel: a thread switches their timers on and off.
 */
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "simulator.h"

enum {
	MOST_DESCRIPTORS = 1 << 16,
	TURN_US = 4000,
};

static struct simulated_event *events[MOST_DESCRIPTORS];
static int end_fd;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t owner; /* a forked child leaves all this alone */

#define EACH_LEADER(event)                                                                         \
	for (struct simulated_event **at_ = events, *event; at_ < events + end_fd; at_++)          \
		if ((event = *at_) && event->leader == event)

struct simulated_event *counters_find(int fd)
{
	return fd >= 0 && fd < MOST_DESCRIPTORS && events[fd] && owner == getpid() ? events[fd]
										   : NULL;
}

void demand_add_group(struct counter_demand *demand, const struct simulated_event *leader)
{
	for (const struct simulated_event *event = leader; event; event = event->next_member)
		demand->counts[event->counter]++;
}

bool demand_fits(struct counter_demand demand, const struct pmu_driver *driver)
{
	unsigned general = 0;

	for (unsigned kind = COUNTER_GENERAL; kind <= COUNTER_SLOTS; kind++) {
		unsigned left = demand.counts[kind] -
				(demand.counts[kind] && driver->fixed_counters >> kind & 1);

		if (left && kind >= COUNTER_REFERENCE)
			return false;
		general += left;
	}
	return general <= driver->general_counters;
}

/* The NMI watchdog is a pinned cycles event on every CPU. */
static struct counter_demand held_by_kernel(void)
{
	return (struct counter_demand){
		.counts[COUNTER_CYCLES] = *machine_read("proc/sys/kernel/nmi_watchdog").text == '1'
	};
}

static bool compete(const struct simulated_event *a, const struct simulated_event *b)
{
	return a->pmu.driver && a->pmu.driver->is_core && a->pmu.type == b->pmu.type &&
	       a->tid == b->tid && a->tid != -1 && !a->is_starved && !b->is_starved &&
	       (a->cpu == b->cpu || a->cpu < 0 || b->cpu < 0);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

struct event_times {
	uint64_t count, enabled_ns, running_ns;
};

static struct event_times read_clock(const struct simulated_event *leader)
{
	struct event_times times = { 0 };

	return REAL(read)(leader->clock_fd, &times, sizeof(times)) > 0 ? times
								       : (struct event_times){ 0 };
}

static int compare_turns(const void *a, const void *b)
{
	uint64_t left = (*(struct simulated_event *const *)a)->turn_order;
	uint64_t right = (*(struct simulated_event *const *)b)->turn_order;

	return (left > right) - (left < right);
}

/* Those that have waited longest go first. A late turn is thus made up for. */
static void take_turn(uint64_t last_turn_ns)
{
	static struct simulated_event *queue[MOST_DESCRIPTORS];
	struct counter_demand held = held_by_kernel();
	size_t count = 0;

	EACH_LEADER(event)
	{
		if (event->clock_fd < 0)
			continue;
		event->turn_order += event->has_turn && !event->attr.pinned ? last_turn_ns : 0;
		event->has_turn = false;
		if (event->attr.enable_on_exec && read_clock(event).enabled_ns) {
			event->attr.enable_on_exec = false;
			event->is_enabled = true;
		}
		if (event->is_enabled)
			queue[count++] = event;
	}
	qsort(queue, count, sizeof(void *), compare_turns);
	for (size_t i = 0; i < count; i++) {
		struct counter_demand demand = held;

		for (size_t j = 0; j <= i; j++)
			if ((j == i || queue[j]->has_turn) && compete(queue[i], queue[j]))
				demand_add_group(&demand, queue[j]);
		queue[i]->has_turn = demand_fits(demand, queue[i]->pmu.driver);
		REAL(ioctl)
		(queue[i]->fd, queue[i]->has_turn ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		 0);
	}
}

static void *rotate(void *unused)
{
	/* As in the kernel, nothing should preempt a change of turns. This needs root. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ 1 });
	for (uint64_t last_ns = now_ns();; usleep(TURN_US)) {
		uint64_t turn_ns = now_ns() - last_ns;

		last_ns += turn_ns;
		pthread_mutex_lock(&lock);
		take_turn(turn_ns);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void start_rotation(void)
{
	sigset_t all, old;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (pthread_create(&thread, NULL, rotate, NULL) == 0)
		pthread_detach(thread);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void open_clock(struct simulated_event *leader)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = !leader->is_enabled,
		.inherit = leader->attr.inherit,
		.inherit_thread = leader->attr.inherit_thread,
		.enable_on_exec = leader->attr.enable_on_exec,
		.exclude_kernel = true,
	};

	leader->clock_fd = open_backing(leader, attr, -1);
	pthread_once(&once, start_rotation);
}

static void share_counters(struct simulated_event *leader)
{
	struct counter_demand alone = held_by_kernel(), together = alone;

	demand_add_group(&alone, leader);
	if (!demand_fits(alone, leader->pmu.driver)) {
		uint64_t never_ns = NEVER_NS;

		leader->is_starved = true;
		REAL(ioctl)(leader->fd, PERF_EVENT_IOC_PERIOD, &never_ns);
	}
	EACH_LEADER(other)
	if (compete(leader, other))
		demand_add_group(&together, other);
	if (demand_fits(together, leader->pmu.driver))
		return;
	EACH_LEADER(other)
	if (compete(leader, other) && other->clock_fd < 0)
		open_clock(other);
}

void counters_add(struct simulated_event *event)
{
	struct simulated_event *last = event->leader;

	if (event->fd >= MOST_DESCRIPTORS)
		abort();
	pthread_mutex_lock(&lock);
	owner = getpid();
	events[event->fd] = event;
	end_fd = event->fd < end_fd ? end_fd : event->fd + 1;
	event->is_enabled = !event->attr.disabled;
	event->enabled_at_ns = now_ns();
	while (last->next_member)
		last = last->next_member;
	if (last != event)
		last->next_member = event;
	if (event->leader->pmu.driver && event->leader->pmu.driver->is_core)
		share_counters(event->leader);
	pthread_mutex_unlock(&lock);
}

EXPORTED int close(int fd)
{
	struct simulated_event *event = counters_find(fd);

	if (!event)
		return REAL(close)(fd);
	pthread_mutex_lock(&lock);
	events[fd] = NULL;
	for (struct simulated_event *other = event->leader, *next; other; other = next) {
		next = other->next_member;
		/* Members that lose their leader go on alone. */
		if (event->leader == event) {
			other->leader = other;
			other->next_member = NULL;
		} else if (next == event) {
			other->next_member = event->next_member;
		}
	}
	if (event->clock_fd >= 0)
		REAL(close)(event->clock_fd);
	free(event);
	pthread_mutex_unlock(&lock);
	return REAL(close)(fd);
}

static uint64_t wall_enabled_ns(const struct simulated_event *leader)
{
	return leader->enabled_ns + (leader->is_enabled ? now_ns() - leader->enabled_at_ns : 0);
}

EXPORTED int ioctl(int fd, unsigned long request, ...)
{
	struct simulated_event *event = counters_find(fd);
	va_list arguments;

	va_start(arguments, request);

	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	if (event && request == PERF_EVENT_IOC_PERIOD && event->is_starved)
		return 0;
	if (!event || (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE))
		return REAL(ioctl)(fd, request, argument);
	pthread_mutex_lock(&lock);
	event->enabled_ns = wall_enabled_ns(event);
	event->enabled_at_ns = now_ns();
	event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
	if (event->clock_fd >= 0) {
		event->attr.enable_on_exec &= !read_clock(event).enabled_ns;
		REAL(ioctl)(event->clock_fd, request, 0);
	}

	int result = REAL(ioctl)(fd, request, argument);

	pthread_mutex_unlock(&lock);
	return result;
}

/* `timer_ns` is what the backing event has counted. */
static uint64_t simulate_count(const struct simulated_event *event, uint64_t timer_ns)
{
	char setting[64];

	if (event->leader->is_starved)
		return 0;
	if (event->tid == -1)
		timer_ns = wall_enabled_ns(event->leader);
	snprintf(setting, sizeof(setting), "count-%u-%llx", event->attr.type,
		 event->attr.config & PERF_HW_EVENT_MASK);

	long fixed = event->attr.sample_period || !timer_ns ? -1 : setting_number(setting, -1);

	if (fixed < 0)
		return (uint64_t)((double)timer_ns * event->per_ns);
	if (event->leader->clock_fd < 0)
		return fixed;
	return (uint64_t)((double)fixed * (double)timer_ns /
			  (double)read_clock(event->leader).enabled_ns);
}

/* A group's counters start and stop at once. Their timers do so in turn, and a host may stall. */
static uint64_t group_timer_ns(const struct simulated_event *event, uint64_t own_ns)
{
	const struct simulated_event *leader = event->leader;
	uint64_t words[8];

	if (leader == event || !event->pmu.driver || !leader->pmu.driver ||
	    leader->attr.read_format & PERF_FORMAT_GROUP)
		return own_ns;
	return REAL(read)(leader->fd, words, sizeof(words)) > 0 ? words[0] : own_ns;
}

/* `words` are laid out as read_format says: see perf_event_open(2). */
static void simulate_reading(const struct simulated_event *event, uint64_t *words)
{
	const struct simulated_event *leader = event->leader;
	uint64_t format = event->attr.read_format;
	uint64_t *word = words + 1;

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED) {
		*word = event->tid == -1	? wall_enabled_ns(leader)
			: leader->clock_fd >= 0 ? read_clock(leader).enabled_ns
						: *word;
		word++;
	}
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING) {
		*word = leader->is_starved || (event->cpu >= REAL_CPUS && event->tid != -1) ? 0
			: event->tid != -1						    ? *word
			: format & PERF_FORMAT_TOTAL_TIME_ENABLED ? word[-1]
								  : wall_enabled_ns(leader);
		word++;
	}
	if (!(format & PERF_FORMAT_GROUP)) {
		words[0] = simulate_count(event, group_timer_ns(event, words[0]));
		return;
	}
	for (const struct simulated_event *member = leader; member; member = member->next_member) {
		*word = simulate_count(member, *word);
		word += 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
	}
}

EXPORTED ssize_t read(int fd, void *buffer, size_t size)
{
	ssize_t got = REAL(read)(fd, buffer, size);
	struct simulated_event *event = got > 0 ? counters_find(fd) : NULL;

	if (!event)
		return got;
	/* A pinned group that cannot have its counters is in PERF_EVENT_STATE_ERROR. */
	if (event->is_starved && event->attr.pinned)
		return 0;
	pthread_mutex_lock(&lock);
	simulate_reading(event, buffer);
	pthread_mutex_unlock(&lock);
	return got;
}
