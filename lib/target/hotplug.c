#include "target/hotplug.h"

#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/file.h"
#include "perf/ring.h"

enum {
	KERNEL_UEVENT_GROUP = 1
};

/*
 * The kernel breaks up the groups of a CPU that goes offline. So a disabled group of two dummy
 * events shows whether that has happened, and reading it does not interrupt the CPU.
 */
struct watched_cpu {
	bool is_online;
	int leader_fd; /* with member_fd, -1 unless it is online and events are CPU-wide */
	int member_fd;
};

struct hotplug {
	bool is_cpu_wide;
	int poll_fd;
	int timer_fd;
	int uevent_fd;			/* -1 in a sandbox without netlink */
	ARRAY(struct watched_cpu) cpus; /* by number */
	struct hotplug_changes changes;
};

struct error *hotplug_read_cpus(const char *state, struct buffer *text, struct id_list *cpus)
{
	struct error *error = file_read(text, "/sys/devices/system/cpu/%s", state);

	if (error)
		return error->code == ENOENT ? error_hint(error, "mount -t sysfs none /sys")
					     : error;
	text->bytes[strcspn((char *)text->bytes, "\n")] = 0;
	return parse_id_list((char *)text->bytes, cpus);
}

static void set_offline(struct watched_cpu *watched)
{
	cleanup_close(&watched->member_fd);
	cleanup_close(&watched->leader_fd);
	*watched = (struct watched_cpu){ false, -1, -1 };
}

/* sysfs lists a CPU a moment before it takes events, so it may stay offline here. */
static struct error *set_online(struct hotplug *hotplug, uint32_t cpu)
{
	struct perf_event_attr attr = ring_dummy_attr();

	while (hotplug->cpus.count <= cpu)
		TRY(ARRAY_PUSH(&hotplug->cpus, (struct watched_cpu){ false, -1, -1 }));

	struct watched_cpu *watched = &hotplug->cpus.items[cpu];
	struct perf_place place = { -1, (int)cpu, -1, -1 };

	watched->is_online = true;
	if (!hotplug->is_cpu_wide)
		return NULL;
	attr.read_format = PERF_FORMAT_GROUP;
	place.group_fd = watched->leader_fd = perf_try_open(&attr, &place);
	if (place.group_fd >= 0)
		watched->member_fd = perf_try_open(&attr, &place);
	/* Any other refusal will meet the caller's own events too, and be explained there. */
	if (watched->member_fd < 0 && errno == ENODEV)
		set_offline(watched);
	return NULL;
}

static bool was_detached(const struct watched_cpu *watched)
{
	uint64_t size_and_values[3];

	return watched->member_fd >= 0 && read(watched->leader_fd, size_and_values,
					       sizeof(size_and_values)) != sizeof(size_and_values);
}

static bool add_to_poll(const struct hotplug *hotplug, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN };

	return epoll_ctl(hotplug->poll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

struct error *hotplug_create(const struct id_list *online, bool is_cpu_wide, struct hotplug **out)
{
	AUTO(hotplug) *hotplug = calloc(1, sizeof(*hotplug));
	struct sockaddr_nl uevents = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENT_GROUP };
	struct itimerspec each_second = { { 1, 0 }, { 1, 0 } };

	TRY_ALLOC(hotplug);
	hotplug->is_cpu_wide = is_cpu_wide;
	hotplug->uevent_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				    NETLINK_KOBJECT_UEVENT);
	hotplug->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	hotplug->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (hotplug->poll_fd < 0 || hotplug->timer_fd < 0 ||
	    !add_to_poll(hotplug, hotplug->timer_fd))
		return error_hint(error_system(errno, "cannot watch for CPUs that come and go"),
				  "raise the limit on open files (ulimit -n)");
	timerfd_settime(hotplug->timer_fd, 0, &each_second, NULL);
	if (hotplug->uevent_fd >= 0 &&
	    bind(hotplug->uevent_fd, (struct sockaddr *)&uevents, sizeof(uevents)) == 0)
		add_to_poll(hotplug, hotplug->uevent_fd);
	ARRAY_EACH(cpu, online)
		TRY(set_online(hotplug, *cpu));
	*out = TAKE(hotplug);
	return NULL;
}

void hotplug_destroy(struct hotplug *hotplug)
{
	ARRAY_EACH(watched, &hotplug->cpus)
		set_offline(watched);
	cleanup_close(&hotplug->poll_fd);
	cleanup_close(&hotplug->timer_fd);
	cleanup_close(&hotplug->uevent_fd);
	free(hotplug->cpus.items);
	free(hotplug->changes.items);
	free(hotplug);
}

int hotplug_fd(const struct hotplug *hotplug)
{
	return hotplug->poll_fd;
}

struct error *hotplug_update(struct hotplug *hotplug, const struct hotplug_changes **changes)
{
	AUTO_ARRAY struct id_list online = { 0 };
	SCOPED(buffer) text = { 0 };
	uint64_t ignored;

	*changes = &hotplug->changes;
	hotplug->changes.count = 0;
	while (read(hotplug->timer_fd, &ignored, sizeof(ignored)) > 0 ||
	       recv(hotplug->uevent_fd, &ignored, sizeof(ignored), 0) > 0)
		continue;
	TRY(hotplug_read_cpus("online", &text, &online));
	for (uint32_t cpu = 0; cpu < hotplug->cpus.count; cpu++) {
		struct watched_cpu *watched = &hotplug->cpus.items[cpu];

		if (!watched->is_online ||
		    (id_list_contains(&online, cpu) && !was_detached(watched)))
			continue;
		set_offline(watched);
		TRY(ARRAY_PUSH(&hotplug->changes, (struct hotplug_change){ cpu, false }));
	}
	ARRAY_EACH(cpu, &online) {
		if (*cpu < hotplug->cpus.count && hotplug->cpus.items[*cpu].is_online)
			continue;
		TRY(set_online(hotplug, *cpu));
		if (hotplug->cpus.items[*cpu].is_online)
			TRY(ARRAY_PUSH(&hotplug->changes, (struct hotplug_change){ *cpu, true }));
	}
	return NULL;
}
