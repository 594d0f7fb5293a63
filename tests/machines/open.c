/* The system calls. A hardware event is backed by cpu-clock, which really samples. */
#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simulator.h"

static long sysctl_number(const char *name)
{
	return strtol(machine_read("proc/sys/kernel/%s", name).text, NULL, 10);
}

static bool is_too_new(const struct perf_event_attr *attr)
{
	return ((attr->cgroup || attr->sample_type & PERF_SAMPLE_CGROUP) &&
		kernel_is_before(5, 7)) ||
	       (attr->text_poke && kernel_is_before(5, 9)) ||
	       (attr->build_id && kernel_is_before(5, 12)) ||
	       ((attr->inherit_thread || attr->remove_on_exec) && kernel_is_before(5, 13)) ||
	       (attr->read_format & PERF_FORMAT_LOST && kernel_is_before(6, 0)) ||
	       (attr->inherit && attr->sample_type & PERF_SAMPLE_READ && kernel_is_before(6, 12));
}

/* What the system call checks itself, with Debian's patch for level 3. */
static int check_request(const struct simulated_event *event, bool is_cgroup)
{
	const struct perf_event_attr *attr = &event->attr;
	long paranoid = sysctl_number("perf_event_paranoid");
	bool is_admin = setting_is("capability", "CAP_SYS_ADMIN");
	bool is_capable = is_admin || setting_is("capability", "CAP_PERFMON");
	bool is_whole_cpu = event->tid == -1 || is_cgroup;

	if (paranoid > 2 && !is_admin)
		return EACCES;
	if (is_too_new(attr))
		return EINVAL;
	if (!attr->exclude_kernel && paranoid > 1 && !is_capable)
		return EACCES;
	if (attr->freq && attr->sample_freq > (uint64_t)sysctl_number("perf_event_max_sample_rate"))
		return EINVAL;
	if (event->cpu >= 0 &&
	    !cpu_is_in(machine_read("sys/devices/system/cpu/possible").text, event->cpu))
		return EINVAL;
	if (!is_whole_cpu)
		return 0;
	if (paranoid > 0 && !is_capable)
		return EACCES;
	if (event->cpu < 0)
		return EINVAL;
	if (!cpu_is_in(machine_read("sys/devices/system/cpu/online").text, event->cpu))
		return ENODEV;
	/* A test must not watch other people's processes, so whole CPUs can only be counted. */
	bool has_records = attr->sample_period || attr->mmap || attr->comm || attr->task ||
			   attr->context_switch;

	return has_records && !is_cgroup ? EACCES : 0;
}

static bool needs_driver(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

/* An event of one kind of core runs only there, and each kind has one real CPU. */
static int backing_cpu(const struct simulated_event *event)
{
	const char *cpus = event->leader->pmu.cpus.text;

	return event->cpu >= 0 ? event->cpu % REAL_CPUS : *cpus ? !cpu_is_in(cpus, 0) : -1;
}

int open_backing(const struct simulated_event *event, struct perf_event_attr attr, int group_fd)
{
	bool is_cgroup = event->tid < -1;

	/* Nothing runs on the CPUs that do not exist, and the counts of whole CPUs are made up. */
	if (event->cpu >= REAL_CPUS || event->tid == -1) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		attr.mmap = attr.mmap2 = attr.comm = attr.task = attr.context_switch = false;
	}
	return (int)REAL(syscall)(SYS_perf_event_open, &attr,
				  is_cgroup	     ? -2 - event->tid
				  : event->tid == -1 ? 0
						     : event->tid,
				  backing_cpu(event), group_fd,
				  PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

static struct perf_event_attr timer_for(struct simulated_event *event)
{
	const struct perf_event_attr *leader = &event->leader->attr;
	struct perf_event_attr attr = event->attr;

	/* The periods and counts in a sample are the timer's, and cannot be scaled. */
	if (event->pmu.driver->is_core &&
	    !(leader->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ)))
		event->per_ns *= (double)setting_number("per_ns", 1);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.config1 = attr.config2 = attr.precise_ip = 0;
	if (attr.sample_period && !attr.freq)
		attr.sample_period = (uint64_t)((double)attr.sample_period / event->per_ns) ?: 1;
	if (attr.sample_period && setting_is("interrupts", "lost")) {
		attr.freq = false;
		attr.sample_period = NEVER_NS;
	}
	/* A timer has no branch records. An empty call chain has the same bytes as none of them. */
	if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    !(attr.sample_type & PERF_SAMPLE_CALLCHAIN)) {
		attr.sample_type ^= PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CALLCHAIN;
		attr.branch_sample_type = 0;
		attr.exclude_callchain_kernel = attr.exclude_callchain_user = true;
	}
	/* The lowest register gives way to the lowest that was not asked for, so others shift. */
	if (attr.sample_regs_user && setting_is("registers", "wrong"))
		attr.sample_regs_user =
			(attr.sample_regs_user | (attr.sample_regs_user + 1)) & ~1ULL;
	return attr;
}

static void trace(const struct simulated_event *event, int group_fd, int code)
{
	const struct perf_event_attr *attr = &event->attr;
	char line[1024];

	snprintf(line, sizeof(line),
		 "{\"pmu\":\"%s\",\"type\":%u,\"config\":%llu,\"config1\":%llu,\"precise_ip\":%d,"
		 "\"freq\":%d,\"sample_period\":%llu,\"sample_type\":%llu,\"sample_stack_user\":%u,"
		 "\"read_format\":%llu,\"exclude_user\":%d,\"exclude_kernel\":%d,\"inherit\":%d,"
		 "\"inherit_thread\":%d,\"pid\":%d,\"cpu\":%d,\"group_fd\":%d,\"fd\":%d,"
		 "\"error\":\"%s\"}",
		 event->pmu.driver && code != ENOENT ? event->pmu.name : "", attr->type,
		 attr->config, attr->config1, attr->precise_ip, attr->freq, attr->sample_period,
		 attr->sample_type, attr->sample_stack_user, attr->read_format, attr->exclude_user,
		 attr->exclude_kernel, attr->inherit, attr->inherit_thread, event->tid, event->cpu,
		 group_fd, event->fd, code ? strerrorname_np(code) : "");
	machine_append("trace", line);
}

static int open_event(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		      unsigned long flags)
{
	struct simulated_event *event = malloc(sizeof(*event));
	bool is_cgroup = flags & PERF_FLAG_PID_CGROUP;

	if (!event)
		return -1;
	*event = (struct simulated_event){ .fd = -1, .cpu = cpu, .per_ns = 1, .clock_fd = -1 };
	memcpy(&event->attr, attr, attr->size < sizeof(*attr) ? attr->size : sizeof(*attr));
	event->tid = is_cgroup ? -2 - tid : tid;
	event->leader = counters_find(group_fd) ?: event;

	int code = check_request(event, is_cgroup);

	if (!code && needs_driver(attr))
		code = driver_init_event(event);
	if (!code) {
		event->fd = open_backing(event, event->pmu.driver ? timer_for(event) : event->attr,
					 group_fd);
		code = event->fd < 0 ? errno : 0;
	}
	trace(event, group_fd, code);
	if (!code) {
		counters_add(event);
		return event->fd;
	}
	free(event);
	errno = code;
	return -1;
}

static long get_capabilities(struct __user_cap_header_struct *header,
			     struct __user_cap_data_struct *sets)
{
	long result = REAL(syscall)(SYS_capget, header, sets);

	if (result == 0 && sets) {
		bool is_admin = setting_is("capability", "CAP_SYS_ADMIN");

		sets[0].effective = sets[1].effective = is_admin ? ~0U : 0;
		if (setting_is("capability", "CAP_PERFMON"))
			sets[CAP_TO_INDEX(CAP_PERFMON)].effective = CAP_TO_MASK(CAP_PERFMON);
	}
	return result;
}

EXPORTED long syscall(long number, ...)
{
	void *words[6];
	va_list arguments;

	va_start(arguments, number);
	for (size_t i = 0; i < 6; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);
	if (number == SYS_perf_event_open)
		return open_event(words[0], (pid_t)(long)words[1], (int)(long)words[2],
				  (int)(long)words[3], (unsigned long)words[4]);
	if (number == SYS_capget)
		return get_capabilities(words[0], words[1]);
	if ((number == SYS_pidfd_open && kernel_is_before(5, 3)) ||
	    (number == SYS_openat2 && kernel_is_before(5, 6)) ||
	    (number == SYS_close_range && kernel_is_before(5, 9))) {
		errno = ENOSYS;
		return -1;
	}
	return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
