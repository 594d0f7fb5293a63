#include "perf/open.h"

#include <errno.h>
#include <sys/syscall.h>

#include "perf/refusal.h"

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

/* Gives up one thing that the user did not ask for. False if nothing is left. */
static bool concede(const struct event *event, struct perf_event_attr *attr, int code)
{
	bool is_forbidden = code == EACCES || code == EPERM;

	if (code == ESRCH || code == EMFILE)
		return false;
	if (is_forbidden && !attr->exclude_kernel && !event->has_named_levels &&
	    !event->needs_kernel) {
		attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = true;
		return true;
	}
	if (attr->precise_ip && event->wants_best_precision) {
		attr->precise_ip--;
		return true;
	}
	/* Some PMUs, such as Apple's, cannot count in guests and must be told not to. */
	if (code == EOPNOTSUPP && !attr->exclude_guest && !attr->exclude_host) {
		attr->exclude_guest = true;
		return true;
	}
	return false;
}

struct error *perf_open(const struct event *event, struct perf_event_attr *attr,
			const struct perf_place *place, int *fd)
{
	struct perf_event_attr fitted = *attr;
	bool was_forbidden = false;

	/* Without this, some kernels refuse call chains even though the kernel is left out. */
	fitted.exclude_callchain_kernel |= fitted.exclude_kernel;
	if (!fitted.sample_period)
		fitted.precise_ip = 0;
	if (place->group_fd >= 0)
		fitted.pinned = false;
	while ((*fd = perf_try_open(&fitted, place)) < 0) {
		int code = errno;

		/* A PMU that cannot leave out the kernel: the first refusal was the real one. */
		if (!concede(event, &fitted, code))
			return was_forbidden && code == EINVAL && fitted.type >= PERF_TYPE_MAX
				       ? perf_explain_refusal(event, attr, place, EACCES)
				       : perf_explain_refusal(event, &fitted, place, code);
		was_forbidden |= code == EACCES;
	}
	*attr = fitted;
	return NULL;
}

bool perf_error_is_unsupported(const struct error *error)
{
	return error &&
	       (error->code == ENOENT || error->code == EOPNOTSUPP || error->code == ENXIO);
}
