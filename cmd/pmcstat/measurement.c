#include "pmcstat/measurement.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/thread.h"
#include "count/counters.h"
#include "perf/period.h"
#include "perf/permission.h"
#include "pmcstat/count_columns.h"
#include "pmcstat/events.h"
#include "pmcstat/processes.h"
#include "record/recorder.h"

enum {
	FALLBACK_PERIOD = 65536, /* FreeBSD's, for an event that no table has */
	LOW_COVERAGE_PERCENT = 90,
};

/* One of the request's counters, opened. */
struct pmcstat_counter {
	const struct counter_request *wanted;
	struct event_list events;
	struct target_options system_options;
	struct target *system; /* for -S and -s: its CPUs */
	struct count_options count_options;
	struct counters *counters; /* for -p and -s */
};

enum {
	WAIT_TARGET,
	WAIT_RECORDER,
	WAIT_COUNTERS, /* and one for each further counter */
};

struct measurement {
	const struct pmcstat_request *request;
	FILE *text;
	struct target_options target_options;
	struct target
		*target; /* the command or the processes; without either, it only sets the time */
	ARRAY(struct pmcstat_counter) opened;
	ARRAY(struct sampling) samplings;
	ARRAY(struct pollfd) waits;
	struct record_options record_options;
	struct recorder *recorder; /* NULL if there is no log */
	int pipe_out;
	struct phrase pipe_path; /* of the end that the recorder opens */
	struct count_columns columns;
	int status;
};

static struct phrase descriptor_path(int fd)
{
	struct phrase path;

	snprintf(path.text, sizeof(path.text), "/dev/fd/%d", fd);
	return path;
}

static struct error *create_target(struct measurement *measurement)
{
	const struct pmcstat_request *request = measurement->request;
	struct target_options *options = &measurement->target_options;

	options->command = request->command;
	options->messages = stderr;
	options->duration_ns = request->duration_ns;
	options->all_cpus = !request_has(request, "Pp");
	options->output_takes_stdout = strcmp(request->given['O'] ?: "", "-") == 0;
	ARRAY_EACH(spec, &request->processes)
		TRY(error_context(processes_find(*spec, &options->pids), "-t"));
	return target_create(options, &measurement->target);
}

static struct error *log_count(void *context, const struct log_count *count)
{
	struct measurement *measurement = context;

	return measurement->recorder ? recorder_add_count(measurement->recorder, count) : NULL;
}

static uint64_t default_period(const struct pmcstat_counter *counter)
{
	return (event_default_period(events_named(&counter->events)) ?: FALLBACK_PERIOD) *
	       (machine_is_small() ? SMALL_MACHINE_SLOWDOWN : 1);
}

static struct error *open_counter(struct measurement *measurement, struct pmcstat_counter *counter)
{
	const struct counter_toggles *toggles = &counter->wanted->toggles;
	bool is_of_system = counter_is_of_system(counter->wanted);

	if (is_of_system) {
		counter->system_options.cpus = toggles->cpus;
		counter->system_options.all_cpus = !toggles->cpus.count;
		TRY(target_create(&counter->system_options, &counter->system));
	}
	if (counter_samples(counter->wanted))
		return ARRAY_PUSH(
			&measurement->samplings,
			(struct sampling){
				.events = &counter->events,
				.target = counter->system ?: measurement->target,
				.period = toggles->period ?: default_period(counter),
				.unwind = toggles->omits_chains ? UNWIND_NONE : UNWIND_AUTO,
				.leaves_out_children = !is_of_system && !toggles->follows_children,
				.leaves_out_user_under_kernel =
					!measurement->request->has_user_chains,
			});
	counter->count_options = (struct count_options){
		.events = &counter->events,
		.target = counter->system ?: measurement->target,
		.split = is_of_system ? COUNT_PER_CPU : COUNT_TOTAL,
		.leaves_out_children = !is_of_system && !toggles->follows_children,
		.tells_exits = !is_of_system && toggles->logs_exits,
		.tells_switches = !is_of_system && toggles->logs_switches,
		.listener = log_count,
		.context = measurement,
		.messages = stderr,
	};
	TRY(counters_create(&counter->count_options, &counter->counters));
	if (counters_lack_kernel(counter->counters, counter->events.count - 1))
		notice(stderr, "%s is counted in user space only; for the kernel too, %s",
		       events_named(&counter->events)->name,
		       perf_permission_advice(PERF_ACCESS_KERNEL).text);
	return NULL;
}

static struct error *open_log(struct measurement *measurement)
{
	const char *sink = measurement->request->given['O'];
	AUTO_CLOSE int pipe_in = -1;
	int ends[2];

	if (request_reads_own_log(measurement->request)) {
		if (pipe2(ends, O_CLOEXEC) != 0)
			return error_system(errno, "cannot make a pipe for the log");
		measurement->pipe_out = ends[0];
		pipe_in = ends[1];
		measurement->pipe_path = descriptor_path(pipe_in);
		sink = measurement->pipe_path.text;
	}
	if (!sink)
		return NULL;
	measurement->record_options = (struct record_options){
		.samplings = measurement->samplings.items,
		.sampling_count = measurement->samplings.count,
		.sink = sink,
		.stays_per_thread = getenv("PMCPROF_PER_THREAD") != NULL,
		.description = target_description(measurement->target),
		.messages = stderr,
	};
	return recorder_create(&measurement->record_options, &measurement->recorder);
}

struct error *measurement_create(const struct pmcstat_request *request, FILE *text,
				 struct measurement **out)
{
	AUTO(measurement) *measurement = NULL;

	TRY_ALLOC(measurement = malloc(sizeof(*measurement)));
	*measurement = (struct measurement){ request, text, .pipe_out = -1 };
	TRY(ARRAY_RESIZE(&measurement->opened, request->counters.count));
	TRY(ARRAY_RESIZE(&measurement->waits, WAIT_COUNTERS + request->counters.count));
	for (size_t i = 0; i < request->counters.count; i++) {
		measurement->opened.items[i].wanted = &request->counters.items[i];
		measurement->opened.items[i].events.tables = request->event_tables;
		TRY(events_parse(request->counters.items[i].spec,
				 &measurement->opened.items[i].events));
	}
	TRY(create_target(measurement));
	ARRAY_EACH(counter, &measurement->opened)
		TRY(open_counter(measurement, counter));
	TRY(open_log(measurement));
	*out = TAKE(measurement);
	return NULL;
}

void measurement_destroy(struct measurement *measurement)
{
	cleanup_close(&measurement->pipe_out);
	recorder_cleanup(&measurement->recorder);
	ARRAY_EACH(counter, &measurement->opened) {
		counters_cleanup(&counter->counters);
		target_cleanup(&counter->system);
		event_list_release(&counter->events);
	}
	target_cleanup(&measurement->target);
	target_options_release(&measurement->target_options);
	free(measurement->opened.items);
	free(measurement->samplings.items);
	free(measurement->waits.items);
	free(measurement->columns.items);
	free(measurement);
}

static struct error *read_counter(struct measurement *measurement,
				  const struct pmcstat_counter *counter)
{
	bool is_cumulative = counter->wanted->toggles.is_cumulative;
	const char *event = events_named(&counter->events)->name;
	const struct count_rows *rows;

	TRY(counters_read(counter->counters,
			  is_cumulative ? COUNT_SINCE_START : COUNT_SINCE_LAST_READ, &rows));
	ARRAY_EACH(row, rows) {
		const struct count *count = &row->counts[counter->events.count - 1];
		struct count_column column = { event, row->cpu, count->value,
					       count->state < COUNT_IDLE };

		TRY(ARRAY_PUSH(&measurement->columns, column));
		if (request_has(measurement->request, "O") && !column.is_missing)
			TRY(log_count(measurement,
				      &(struct log_count){ event, LOG_COUNT_READ, .cpu = row->cpu,
							   .value = count->value }));
	}
	return NULL;
}

static struct error *print_counts(struct measurement *measurement)
{
	measurement->columns.count = 0;
	ARRAY_EACH(counter, &measurement->opened)
		if (counter->counters)
			TRY(read_counter(measurement, counter));
	if (measurement->columns.count)
		count_columns_write(&measurement->columns, measurement->text);
	return NULL;
}

/* The columns have no room for the share of the time that an event was counted. */
static struct error *warn_of_coverage(const struct pmcstat_counter *counter)
{
	const struct event *event = events_named(&counter->events);
	const struct count_rows *rows;
	double coverage = 100;

	TRY(counters_read(counter->counters, COUNT_SINCE_START, &rows));
	ARRAY_EACH(row, rows) {
		const struct count *count = &row->counts[counter->events.count - 1];

		if (count->state != COUNT_IDLE &&
		    (row->cpu == LOG_NO_CPU || event_encoding_on(event, row->cpu)))
			coverage = MIN(coverage, count->coverage);
	}
	if (coverage < LOW_COVERAGE_PERCENT)
		notice(stderr, "%s covers %.0f%%: %s", event->name, coverage,
		       event->lacks_some_cpus ? coverage_gap_advice(COVERAGE_GAP_CORE_TYPE)
		       : coverage > 0
			       ? "it was multiplexed or opened late, so its counts are estimates"
			       : coverage_gap_advice(COVERAGE_GAP_NEVER_SCHEDULED));
	return NULL;
}

static struct error *start(struct measurement *measurement)
{
	struct recorder *recorder = measurement->recorder;
	struct pollfd *wait = measurement->waits.items;

	if (recorder)
		TRY(recorder_start(recorder));
	wait[WAIT_TARGET] = (struct pollfd){ target_fd(measurement->target), POLLIN };
	wait[WAIT_RECORDER] =
		(struct pollfd){ recorder ? recorder_failure_fd(recorder) : -1, POLLIN };
	wait += WAIT_COUNTERS;
	ARRAY_EACH(counter, &measurement->opened) {
		if (counter->counters)
			TRY(counters_start(counter->counters));
		*wait++ = (struct pollfd){ counter->counters ? counters_fd(counter->counters) : -1,
					   POLLIN };
	}
	return target_start(measurement->target);
}

static struct error *serve(struct measurement *measurement)
{
	uint64_t interval_ns = measurement->request->interval_ns;
	uint64_t due_ns = clock_now_ns() + interval_ns;
	struct pollfd *waits = measurement->waits.items;

	while (!target_is_over(measurement->target) && !waits[WAIT_RECORDER].revents) {
		uint64_t now_ns = clock_now_ns();

		if (now_ns >= due_ns) {
			due_ns += ((now_ns - due_ns) / interval_ns + 1) * interval_ns;
			TRY(print_counts(measurement));
		}
		poll(waits, measurement->waits.count, clock_ms_until(due_ns));
		for (size_t i = 0; i < measurement->opened.count; i++)
			if (waits[WAIT_COUNTERS + i].revents)
				TRY(counters_serve(measurement->opened.items[i].counters));
	}
	ARRAY_EACH(counter, &measurement->opened)
		if (counter->counters)
			TRY(counters_stop(counter->counters));
	TRY(print_counts(measurement));
	ARRAY_EACH(counter, &measurement->opened)
		if (counter->counters)
			TRY(warn_of_coverage(counter));
	return NULL;
}

static void print_summary(const struct record_summary *summary, int verbosity)
{
	const struct log_totals *totals = &summary->totals;
	uint64_t undelivered = totals->dropped + summary->unsent_samples;

	if (verbosity > 1)
		notice(stderr, "%s samples in %s", text_count(totals->samples).text,
		       text_size(summary->size_bytes).text);
	record_summary_print_gaps(summary, stderr);
	if (totals->lost)
		notice(stderr, "samples lost: %s; raise -n", text_count(totals->lost).text);
	if (totals->throttled)
		notice(stderr, "times that the kernel throttled sampling: %s; raise -n",
		       text_count(totals->throttled).text);
	if (undelivered)
		notice(stderr, "samples that the sink did not take: %s",
		       text_count(undelivered).text);
	if (totals->lost_records)
		notice(stderr, "records of mappings were lost, so some names may be missing");
}

static struct error *end_log(struct measurement *measurement)
{
	AUTO(recorder) *recorder = TAKE(measurement->recorder);
	struct record_summary summary = { 0 };
	struct error *error = recorder ? recorder_finish(recorder, &summary) : NULL;

	/* Without -O, the reader of the pipe reports lost samples. */
	if (request_has(measurement->request, "O"))
		print_summary(&summary, measurement->request->verbosity);
	else
		record_summary_print_gaps(&summary, stderr);
	return error;
}

struct error *measurement_run(struct measurement *measurement, int *status)
{
	struct error *error = start(measurement);
	bool has_started = !error;

	error = error ?: serve(measurement);
	error = error_first(error, end_log(measurement));
	if (has_started)
		*status = target_finish(measurement->target);
	return error;
}

static void *run_on_thread(void *context)
{
	struct measurement *measurement = context;

	return measurement_run(measurement, &measurement->status);
}

struct error *measurement_run_and_read(struct measurement *measurement, measurement_reader *read,
				       int *status)
{
	pthread_t thread;
	void *failure;

	TRY(thread_start(&thread, "measure", run_on_thread, measurement));

	struct error *error =
		read(measurement->request, descriptor_path(measurement->pipe_out).text,
		     measurement->target, measurement->text);

	if (error)
		target_stop(measurement->target);
	close(take_fd(&measurement->pipe_out));
	pthread_join(thread, &failure);
	*status = measurement->status;
	/* EPIPE only means that the reader failed first, so its error is the cause. */
	if (failure && ((struct error *)failure)->code != EPIPE)
		return error_first(failure, error);
	return error_first(error, failure);
}
