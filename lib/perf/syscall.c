#include "perf/syscall.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int perf_try_open(const struct perf_event_attr *attr, const struct perf_place *place)
{
	bool is_cgroup = place->cgroup_fd >= 0;
	/* The kernel may write its own size into the struct. */
	struct perf_event_attr copy = *attr;

	copy.size = sizeof(copy);
	return (int)syscall(SYS_perf_event_open, &copy, is_cgroup ? place->cgroup_fd : place->tid,
			    place->cpu, place->group_fd,
			    PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

int perf_try_open_dummy(const struct perf_place *place)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true,
					.exclude_hv = true };

	return perf_try_open(&attr, place);
}

int perf_hold_context(pid_t tid)
{
	return perf_try_open_dummy(&(struct perf_place){ tid, -1, -1, -1 });
}

bool perf_opens(const struct perf_event_attr *attr, const struct perf_place *place)
{
	int fd = perf_try_open(attr, place);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

bool perf_driver_lacks(const struct perf_event_attr *attr)
{
	struct perf_event_attr plain = { .type = attr->type,
					 .config = attr->config,
					 .config1 = attr->config1,
					 .config2 = attr->config2,
					 .disabled = true,
					 .exclude_kernel = true,
					 .exclude_hv = true,
					 .exclude_guest = true };
	const struct perf_place own_thread = { 0, -1, -1, -1 };

	if (perf_opens(&plain, &own_thread))
		return false;

	bool is_lacking =
		errno == ENOENT || errno == EINVAL || errno == EOPNOTSUPP || errno == ENXIO;

	/* A PMU with PERF_PMU_CAP_NO_EXCLUDE gives EINVAL for any event. */
	plain.exclude_kernel = plain.exclude_hv = plain.exclude_guest = false;
	return is_lacking && !(errno == EINVAL && perf_opens(&plain, &own_thread));
}
