#include "log/coverage.h"

#include "base/array.h"
#include "base/clock.h"

#define LOW_SHARE 0.9

enum {
	/* A run ends with a part of a period unsampled on each CPU, which is no cause for alarm. */
	FEWEST_MISSED_SAMPLES = 20,
	/* A thread takes an unfinished period with it from each CPU that it ran on. */
	PERIODS_LOST_AT_EXIT = 2,
};

void log_event_count_add(struct log_event_count *sum, const struct log_event_count *more)
{
	sum->count += more->count;
	sum->sampled += more->sampled;
	sum->enabled_ns += more->enabled_ns;
	sum->running_ns += more->running_ns;
	sum->exited_threads += more->exited_threads;
}

static double share(double part, double whole)
{
	return part < whole ? part / whole : 1;
}

double log_event_coverage(const struct log_event_count *sum, const struct log_totals *totals)
{
	if (!log_event_count_is_known(sum))
		return 100 * share(totals->samples,
				   (double)totals->samples + totals->lost + totals->dropped);
	return 100 * share(sum->running_ns, sum->enabled_ns) * share(sum->sampled, sum->count);
}

/* How many samples the event should have had while it was running. */
static double expected_samples(const struct log_event *event, const struct log_event_count *sum)
{
	if (event->period)
		return (double)sum->count / event->period;
	return (double)sum->running_ns * event->frequency_hz / NS_PER_S;
}

static enum coverage_gap why_not_running(const struct log_event *event,
					 const struct log_event_count *sum)
{
	if (event->lacks_some_cpus)
		return COVERAGE_GAP_CORE_TYPE;
	if (!event->needs_counter)
		return COVERAGE_GAP_LATE_OPEN;
	return sum->running_ns ? COVERAGE_GAP_MULTIPLEXED : COVERAGE_GAP_NEVER_SCHEDULED;
}

enum coverage_gap log_coverage_gap(const struct log_event *event, const struct log_event_count *sum)
{
	double running = share(sum->running_ns, sum->enabled_ns);
	double sampled = share(sum->sampled, sum->count);
	double missed = expected_samples(event, sum) * (1 - sampled);

	if (event->unit == LOG_UNIT_BYTES)
		return sampled < LOW_SHARE ? COVERAGE_GAP_HEAP : COVERAGE_GAP_NONE;
	if (missed < FEWEST_MISSED_SAMPLES)
		sampled = 1;
	if (running * sampled >= LOW_SHARE)
		return COVERAGE_GAP_NONE;
	if (running <= sampled)
		return why_not_running(event, sum);
	if (missed <= (double)sum->exited_threads * PERIODS_LOST_AT_EXIT)
		return COVERAGE_GAP_SHORT_THREADS;

	/* cpu-clock and task-clock count all of the time, whichever levels they sample. */
	if (event->unit == LOG_UNIT_NANOSECONDS && (event->excludes_kernel || event->excludes_user))
		return event->is_kernel_denied ? COVERAGE_GAP_KERNEL_TIME : COVERAGE_GAP_NONE;
	return COVERAGE_GAP_UNSAMPLED;
}

const char *coverage_gap_advice(enum coverage_gap gap)
{
	static const char *const advice[] = {
		[COVERAGE_GAP_NEVER_SCHEDULED] =
			"it never got its counters, as the NMI watchdog or another profiler holds "
			"some; make the group smaller, or set kernel.nmi_watchdog to 0",
		[COVERAGE_GAP_MULTIPLEXED] =
			"it took turns on the counters with other events (multiplexing), so its "
			"weights are too low; sample fewer events at once",
		[COVERAGE_GAP_CORE_TYPE] =
			"only one kind of core has it; keep the target on those cores with taskset",
		[COVERAGE_GAP_LATE_OPEN] =
			"threads or CPUs ran before it could be opened on them; sample it outside "
			"a group, or sample whole CPUs with -a",
		[COVERAGE_GAP_SHORT_THREADS] =
			"threads ended before their next sample was due; raise -F, or sample whole "
			"CPUs with -a",
		[COVERAGE_GAP_KERNEL_TIME] =
			"the rest was spent in the kernel, which the recorder was not allowed to "
			"sample; record as root",
		[COVERAGE_GAP_UNSAMPLED] =
			"samples were lost or throttled, or the timer fired late, as in a busy "
			"virtual machine; lower -F",
		[COVERAGE_GAP_HEAP] =
			"samples were lost while the recorder or its sink stood still, or came "
			"from another PID namespace; record from inside that, or to a faster disk",
	};

	return advice[gap];
}
