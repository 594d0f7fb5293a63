#include "perf/open.h"

#include <errno.h>
#include <sys/resource.h>

#include "perf/refusal.h"

enum {
	SPARE_FDS = 4
};

const struct event perf_dummy_event = { .name = "threads", .has_named_levels = true };

/* Drops one thing that the user did not ask for. False if there is nothing left to drop. */
static bool relax_attr(const struct event *event, struct perf_event_attr *attr, int code)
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
	/* Some PMUs, such as Apple's, give EOPNOTSUPP unless exclude_guest is set. */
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

	/* Some kernels refuse PERF_SAMPLE_CALLCHAIN with exclude_kernel unless this is set too. */
	fitted.exclude_callchain_kernel |= fitted.exclude_kernel;
	if (!fitted.sample_period)
		fitted.precise_ip = 0;
	if (place->group_fd >= 0)
		fitted.pinned = false;
	while ((*fd = perf_try_open(&fitted, place)) < 0) {
		int code = errno;

		/* If the PMU cannot exclude the kernel, the cause is the earlier EACCES. */
		if (!relax_attr(event, &fitted, code))
			return was_forbidden && code == EINVAL && fitted.type >= PERF_TYPE_MAX
				       ? perf_explain_refusal(event, attr, place, EACCES)
				       : perf_explain_refusal(event, &fitted, place, code);
		was_forbidden |= code == EACCES;
	}
	*attr = fitted;
	return NULL;
}

struct error *perf_open_sparing_fds(const struct event *event, struct perf_event_attr *attr,
				    const struct perf_place *place, int *fd)
{
	struct rlimit limit;

	TRY(perf_open(event, attr, place, fd));
	if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || (rlim_t)*fd + SPARE_FDS < limit.rlim_cur)
		return NULL;
	close(take_fd(fd));

	struct error *error = error_create("cannot count %s: the limit of %d open files is reached",
					   event->name, (int)limit.rlim_cur);

	if (error != error_no_memory())
		error->code = EMFILE;
	return error_hint(error, "each event of each thread or CPU takes one; count fewer events, "
				 "or raise the hard limit (ulimit -Hn)");
}

struct error *error_unless_place_is_gone(struct error *error)
{
	if (error && error->code != ESRCH && error->code != ENODEV)
		return error;
	error_destroy(error);
	return NULL;
}

bool perf_error_is_unsupported(const struct error *error)
{
	return error &&
	       (error->code == ENOENT || error->code == EOPNOTSUPP || error->code == ENXIO);
}
