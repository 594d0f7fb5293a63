/*
 * Tells of CPUs that go offline or come online during a measurement.
 *
 * When a CPU goes offline, as all but the first do during suspend, the kernel detaches its CPU-wide
 * and cgroup events for good: they can still be read, but must be opened again once it returns.
 * An event on a thread survives, and can be opened on a present CPU that is not online yet.
 */
#pragma once

#include "base/buffer.h"
#include "base/parse.h"

struct hotplug_change {
	uint32_t cpu;
	bool is_online;
};

struct hotplug_changes {
	ARRAY_MEMBERS(struct hotplug_change);
};

struct hotplug;

/*
 * `online` are the CPUs that the caller opens its events on; create this before it does.
 * Without is_cpu_wide, which takes the privilege for CPU-wide events, a CPU that goes and returns
 * between two updates is not reported.
 */
MUST_CHECK struct error *hotplug_create(const struct id_list *online, bool is_cpu_wide,
					struct hotplug **out);
void hotplug_destroy(struct hotplug *hotplug);
DEFINE_AUTO(hotplug)

/* Readable when an update is due: at a uevent, and once a second as some changes send none. */
int hotplug_fd(const struct hotplug *hotplug);
/*
 * The changes since the last update, valid until the next. A CPU that went and returned is in
 * them twice, in that order. Never blocks; call it once more when the measurement ends.
 */
MUST_CHECK struct error *hotplug_update(struct hotplug *hotplug,
					const struct hotplug_changes **changes);

/* Adds the CPUs of /sys/devices/system/cpu/STATE, "online" or "present"; *text gets that list. */
MUST_CHECK struct error *hotplug_read_cpus(const char *state, struct buffer *text,
					   struct id_list *cpus);
