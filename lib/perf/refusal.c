#include "perf/refusal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "perf/permission.h"
#include "perf/pmu.h"

#define SETTINGS "/proc/sys/kernel/"

struct failed_open {
	const struct event *event;
	const struct perf_event_attr *attr;
	const struct perf_place *place;
	const char *verb;
	int code;
};

static struct error *with_code(struct error *error, int code)
{
	if (error != error_no_memory())
		error->code = code;
	return error;
}

/* "cannot count EVENT: CAUSE", and the cure. */
static struct error *refused(const struct failed_open *attempt, const char *cause, const char *cure)
{
	return error_hint(
		error_create("cannot %s %s: %s", attempt->verb, attempt->event->name, cause), "%s",
		cure);
}

/* Opens a dummy event, to tell whether the thread, CPU or cgroup is at fault, or the event. */
static bool place_works(pid_t tid, int cpu, int cgroup_fd)
{
	AUTO_CLOSE int fd = perf_try_open_dummy(&(struct perf_place){ tid, cpu, cgroup_fd, -1 });

	return fd >= 0;
}

static struct error *too_paranoid(const struct failed_open *attempt, const char *what,
				  const char *otherwise, enum perf_access needed)
{
	return error_hint(error_create("cannot %s %s%s: kernel.perf_event_paranoid is %d",
				       attempt->verb, attempt->event->name, what,
				       perf_paranoid_level()),
			  "%s%s", otherwise, perf_permission_advice(needed).text);
}

static struct error *foreign_process(const struct failed_open *attempt)
{
	pid_t tid = attempt->place->tid;
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", tid);

	bool is_ours = stat(path, &status) == 0 && status.st_uid == getuid();

	return error_hint(
		error_create("cannot %s process %d: %s", attempt->verb, tid,
			     is_ours ? "it has more privileges, or forbids inspection"
				     : "it belongs to another user"),
		"run as its owner, or with CAP_PERFMON (CAP_SYS_PTRACE before Linux 5.9)");
}

static struct error *sandboxed(const struct failed_open *attempt)
{
	return refused(
		attempt, "a seccomp filter, as in a container, forbids perf_event_open",
		"allow that call: start the container with --cap-add PERFMON, or profile from its host");
}

static struct error *forbidden(const struct failed_open *attempt)
{
	const struct perf_place *place = attempt->place;
	int level = perf_paranoid_level();
	bool is_whole_cpu = place->tid == -1 || place->cgroup_fd >= 0;
	bool is_limited = !perf_is_privileged();

	if (!place_works(0, -1, -1)) {
		if (prctl(PR_GET_SECCOMP) > 0 && (attempt->code == EPERM || level <= 2))
			return sandboxed(attempt);
		if (level > 2)
			return too_paranoid(attempt, "", "",
					    is_whole_cpu ? PERF_ACCESS_WHOLE_CPUS
					    : attempt->event->needs_kernel
						    ? PERF_ACCESS_KERNEL
						    : PERF_ACCESS_USER_SPACE);
	}
	if (is_limited && level > 0 && is_whole_cpu)
		return too_paranoid(attempt,
				    place->cgroup_fd >= 0 ? " in a cgroup" : " on whole CPUs",
				    "profile one process with -p, ", PERF_ACCESS_WHOLE_CPUS);
	if (place->tid > 0 && place_works(0, -1, -1) && !place_works(place->tid, -1, -1))
		return foreign_process(attempt);
	if (is_limited && level > 1 && !attempt->attr->exclude_kernel)
		return too_paranoid(attempt, " in the kernel",
				    attempt->event->has_named_levels &&
						    !attempt->event->needs_kernel
					    ? "keep to user space with :u, "
					    : "",
				    PERF_ACCESS_KERNEL);
	if (is_limited && level > -1)
		return too_paranoid(attempt, "", "", PERF_ACCESS_RAW_TRACEPOINTS);
	return refused(attempt, "the kernel forbids it",
		       "run as root, and check kernel lockdown and the SELinux or AppArmor policy");
}

static bool has_cores(void)
{
	SCOPED(pmus) cores = { 0 };

	return error_absent(pmus_load(NULL, true, &cores)) && cores.count;
}

static struct error *no_branch_records(const struct failed_open *attempt)
{
	return refused(
		attempt,
		!has_cores()
			? "branch records need hardware counters, and this machine has none (no PMU)"
		: attempt->attr->type == PERF_TYPE_SOFTWARE ||
				attempt->attr->type == PERF_TYPE_TRACEPOINT
			? "only hardware events have branch records"
			: "this processor or its hypervisor gives no branch records (LBR, BRBE)",
		has_cores() ? "leave out --branches: -e branch-misses finds mispredictions, and "
			      "`export --to llvm` and `--to bolt` take plain samples too"
			    : "leave out --branches: `annotate` finds hot loops, and "
			      "`export --to llvm` and `--to bolt` take plain samples too");
}

static struct error *unsupported(const struct failed_open *attempt)
{
	uint32_t type = attempt->attr->type;

	if (attempt->attr->sample_type & PERF_SAMPLE_BRANCH_STACK && !has_cores())
		return no_branch_records(attempt);
	if ((type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW) &&
	    !has_cores())
		return refused(
			attempt, "this machine has no hardware counters (no PMU)",
			"use a software event such as cpu-clock; in a virtual machine, have the host expose its PMU");
	return refused(attempt, "this machine does not support the event",
		       "`pmcprof list` shows what it can count");
}

/* `plain` opens, and is the request without any of its features. */
static struct error *only_counts(struct failed_open *attempt, struct perf_event_attr plain,
				 const struct perf_place *alone)
{
	if (!attempt->attr->sample_period)
		return refused(attempt, "this kernel lacks a feature that is needed",
			       "use a later kernel");
	plain.sample_period = 1 << 24;
	if (perf_opens(&plain, alone))
		return refused(attempt, "this machine cannot sample it in this way",
			       "use a longer period, --unwind fp, or the event cpu-clock");
	/* PERF_PMU_CAP_NO_INTERRUPT */
	attempt->code = EOPNOTSUPP;
	return refused(attempt, "it can be counted here, but not sampled",
		       "use `pmcprof stat`, or sample cpu-clock");
}

/* Finds the part of the request that the kernel refuses, by asking again without each. */
static struct error *invalid(struct failed_open *attempt)
{
	const struct perf_place *place = attempt->place;
	int64_t most_hz = file_read_number(INT64_MAX, SETTINGS "perf_event_max_sample_rate");
	struct perf_event_attr attr = *attempt->attr;
	struct perf_place alone = { place->tid, place->cpu, place->cgroup_fd, -1 };

	attr.disabled = true;
	if (attr.freq && attr.sample_freq > (uint64_t)most_hz)
		return error_hint(
			error_create(
				"cannot sample %s at %llu Hz: kernel.perf_event_max_sample_rate is %" PRId64,
				attempt->event->name, attr.sample_freq, most_hz),
			"lower the rate with -F, or raise that setting");
	attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	attr.branch_sample_type = 0;
	if (attempt->attr->sample_type & PERF_SAMPLE_BRANCH_STACK && perf_opens(&attr, &alone))
		return no_branch_records(attempt);
	if (attempt->event->is_topdown_metric)
		return refused(
			attempt,
			"a top-down metric takes no terms, and neither it nor its leader slots can be sampled",
			"count it with `pmcprof stat`");
	if (place->group_fd >= 0 && perf_opens(&attr, &alone))
		return refused(
			attempt, "it does not fit in its group",
			"a group's events must share one PMU and fit its counters at once: make the group smaller");
	attr.precise_ip = 0;
	if (attempt->attr->precise_ip && perf_opens(&attr, &alone)) {
		attempt->code = EINVAL;
		return refused(attempt, "this machine cannot sample it that precisely",
			       "use fewer p, or :P for the best that it grants");
	}
	attr.inherit_thread = false;
	if (attempt->attr->inherit_thread && perf_opens(&attr, &alone))
		return refused(attempt, "this kernel cannot follow threads without child processes",
			       "follow children too, or use Linux 5.13 or later");
	attr = (struct perf_event_attr){ .type = attr.type,
					 .config = attr.config,
					 .config1 = attr.config1,
					 .config2 = attr.config2,
					 .disabled = true,
					 .exclude_user = attr.exclude_user,
					 .exclude_kernel = attr.exclude_kernel,
					 .exclude_hv = attr.exclude_hv };
	if (perf_opens(&attr, &alone))
		return only_counts(attempt, attr, &alone);
	attr.exclude_user = attr.exclude_kernel = attr.exclude_hv = false;
	if (attempt->event->has_named_levels && perf_opens(&attr, &alone))
		return refused(attempt, "its PMU cannot tell user space from the kernel",
			       "leave out :u and :k");
	if (place->tid != -1 && attempt->event->encodings.count &&
	    !attempt->event->encodings.items[0].is_core &&
	    attempt->event->encodings.items[0].cpus.count && attempt->code == EINVAL)
		return refused(attempt, "its PMU counts whole packages, not processes",
			       "use `pmcprof stat -a`, or pmcstat's -s");
	/* x86 gives EINVAL for a cache event that the processor cannot have. */
	attempt->code = EOPNOTSUPP;
	return unsupported(attempt);
}

static struct error *out_of_descriptors(const struct failed_open *attempt)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return error_hint(
		error_create("cannot %s %s: the limit of %ju open files is reached", attempt->verb,
			     attempt->event->name, (uintmax_t)limit.rlim_cur),
		"each event needs one for each thread or CPU: raise the hard limit (ulimit -Hn), or choose fewer");
}

static struct error *explain(struct failed_open *attempt)
{
	const struct perf_place *place = attempt->place;

	/* A member gets ENODEV or EINVAL if the thread has exited since its leader was opened. */
	if (place->group_fd >= 0 && place->tid > 0 && !place_works(place->tid, -1, -1) &&
	    errno == ESRCH)
		attempt->code = ESRCH;
	switch (attempt->code) {
	case EACCES:
	case EPERM:
		return forbidden(attempt);
	case ENOSYS:
		if (prctl(PR_GET_SECCOMP) > 0)
			return sandboxed(attempt);
		return refused(attempt, "this kernel has no perf events",
			       "use one built with CONFIG_PERF_EVENTS");
	case ESRCH:
		return refused(attempt, "the target has exited", "name one that still runs");
	case EMFILE:
		return out_of_descriptors(attempt);
	case ENODEV:
		if (place->cpu >= 0 && !place_works(place->tid, place->cpu, place->cgroup_fd))
			return error_hint(error_create("CPU %d has gone offline", place->cpu),
					  "choose others with -C");
		attempt->code = EOPNOTSUPP;
		return unsupported(attempt);
	case ENOENT:
	case EBADF:
		/* AMD gives ENOENT for a precise event that it cannot forward to IBS. */
		if (place->cgroup_fd < 0 || place_works(-1, place->cpu, place->cgroup_fd))
			return attempt->attr->precise_ip ? invalid(attempt) : unsupported(attempt);
		attempt->code = EBADF;
		return refused(
			attempt, "the cgroup has no perf_event controller",
			"use a cgroup of version 2, and write +pids to its parent's cgroup.subtree_control");
	case ENXIO:
	case EOPNOTSUPP:
	case EINVAL:
	case E2BIG:
		return invalid(attempt);
	case EBUSY:
		return refused(attempt, "another program has the PMU to itself",
			       "end that profiler first");
	case ENOSPC:
		return refused(attempt, "no counter is left for it", "name fewer events");
	case EOVERFLOW:
		return refused(attempt, "the call chain is longer than kernel.perf_event_max_stack",
			       "raise that setting");
	default:
		return refused(attempt, strerror(attempt->code), "`dmesg` may say more");
	}
}

struct error *perf_explain_refusal(const struct event *event, const struct perf_event_attr *attr,
				   const struct perf_place *place, int code)
{
	struct failed_open attempt = { event, attr, place, attr->sample_period ? "sample" : "count",
				       code };
	struct error *error = explain(&attempt);

	return with_code(error, attempt.code);
}
