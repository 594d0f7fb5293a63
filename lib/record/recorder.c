/* Sets up the parts of a recording, runs them on two threads, and takes them down. */
#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/thread.h"
#include "perf/period.h"
#include "perf/permission.h"
#include "record/attrs.h"
#include "record/drain.h"
#include "record/sizes.h"
#include "record/worker.h"

#define LONGEST_BATCH_NS (100 * NS_PER_MS)

struct recorder_thread {
	pthread_t thread;
	bool is_running;
	struct error *error;
};

struct recorder {
	const struct record_options *options;
	struct sampled_events events;
	struct record_rings rings;
	struct descriptors *descriptors;
	struct follower *follower;
	struct sink *sink;
	struct record_worker *worker;
	struct batches batches;
	int request_fds[2]; /* a pipe to the drain */
	int failure_fd;
	uint64_t withheld_samples;
	struct recorder_thread draining;
	struct recorder_thread unwinding;
};

static bool copies_stacks(const struct sampled_events *events)
{
	ARRAY_EACH(sampled, events)
		if (sampled->attrs.items->sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

static struct error *choose_walker(struct sampled_events *events, enum walker_choice choice)
{
	struct kernel_walker_options options = { .loads_at_once = choice == WALKER_KERNEL };
	bool suits = false;

	ARRAY_EACH(sampled, events)
		if (kernel_walker_suits(sampled->attrs.items)) {
			suits = true;
			options.rate_hz = MAX(
				options.rate_hz,
				sampled->frequency_hz
					?: event_sample_rate_hz(sampled->event, sampled->period));
		}
	options.serves_only_runtimes =
		choice == WALKER_COPY || !suits || (choice == WALKER_AUTO && machine_is_small());
	if (choice != WALKER_KERNEL && copies_stacks(events))
		error_destroy(kernel_walker_create(&options, &events->kernel_walker));
	if (choice != WALKER_KERNEL)
		return NULL;
	if (!suits)
		return error_hint(
			error_usage("--walker kernel has nothing to walk: it needs --unwind auto, "
				    "and an event that is no group, tracepoint or precise event"),
			"leave --walker out");
	return error_context(kernel_walker_create(&options, &events->kernel_walker),
			     "cannot walk stacks in the kernel");
}

static void tell_of_kernel_left_out(const struct recorder *recorder)
{
	ARRAY_EACH(sampled, &recorder->events)
		if (sampled_event_for_log(sampled).is_kernel_denied) {
			notice(recorder->options->messages,
			       "sampling user space only; to sample the kernel too, %s",
			       perf_permission_advice(PERF_ACCESS_KERNEL).text);
			return;
		}
}

static struct error *open_events(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct sampled_events *events = &recorder->events;

	TRY(sampled_events_choose(events, options));
	if (events->count)
		TRY(record_rings_open(&recorder->rings, &events->watched_cpus, &events->cpus,
				      plan_rings(events, options), events->items[0].event));
	TRY(attrs_make(events, options, recorder->rings.sample_ring_bytes));
	TRY(choose_walker(events, options->walker));
	TRY(descriptors_create(events, &recorder->rings, &recorder->descriptors));
	TRY(follower_create(options, events, &recorder->rings, recorder->descriptors,
			    &recorder->follower));
	tell_of_kernel_left_out(recorder);
	return NULL;
}

struct error *recorder_create(const struct record_options *options, struct recorder **out)
{
	AUTO(recorder) *recorder = NULL;

	TRY_ALLOC(recorder = malloc(sizeof(*recorder)));
	*recorder = (struct recorder){
		.options = options,
		.batches = BATCHES_EMPTY,
		.request_fds = { -1, -1 },
		.failure_fd = eventfd(0, EFD_CLOEXEC),
	};
	if (recorder->failure_fd < 0 || pipe2(recorder->request_fds, O_CLOEXEC) != 0)
		return error_system(errno, "cannot set up the recorder");
	TRY(open_events(recorder));
	TRY(sink_create(
		&(struct sink_options){ options->sink, options->messages, options->rotation },
		&recorder->sink));
	*out = TAKE(recorder);
	return NULL;
}

static enum descriptors_state first_state(const struct recorder *recorder)
{
	return record_starts_paused(recorder->options) ? DESCRIPTORS_PAUSED : DESCRIPTORS_SAMPLING;
}

static void *run_draining(void *argument)
{
	struct recorder *recorder = argument;
	struct drain_options options = {
		.events = &recorder->events,
		.rings = &recorder->rings,
		.descriptors = recorder->descriptors,
		.follower = recorder->follower,
		.state = first_state(recorder),
		.tops = sampler_stack_tops(record_worker_sampler(recorder->worker)),
		.batches = &recorder->batches,
		.interval_ns = MIN(sink_flush_interval_ns(recorder->sink) / 2, LONGEST_BATCH_NS),
		.request_fd = recorder->request_fds[0],
	};

	recorder->draining.error = drain_run(&options, &recorder->withheld_samples);
	if (recorder->draining.error)
		eventfd_write(recorder->failure_fd, 1);
	return NULL;
}

static void *run_unwinding(void *argument)
{
	struct recorder *recorder = argument;

	thread_ask_for_larger_share();
	recorder->unwinding.error = record_worker_run(recorder->worker, &recorder->batches);
	if (recorder->unwinding.error)
		eventfd_write(recorder->failure_fd, 1);
	return NULL;
}

static struct error *start_thread(struct recorder *recorder, struct recorder_thread *thread,
				  const char *name, void *(*run)(void *))
{
	TRY(thread_start(&thread->thread, name, run, recorder));
	thread->is_running = true;
	return NULL;
}

static struct error *join_thread(struct recorder_thread *thread)
{
	if (thread->is_running)
		pthread_join(thread->thread, NULL);
	thread->is_running = false;
	return TAKE(thread->error);
}

void recorder_order(struct recorder *recorder, enum order order)
{
	struct drain_request request = { DRAIN_OBEY_ORDER, order };

	file_write_all(recorder->request_fds[1], &request, sizeof(request));
}

static struct error *end_threads(struct recorder *recorder)
{
	if (recorder->draining.is_running)
		recorder_order(recorder, ORDER_QUIT);

	struct error *error = join_thread(&recorder->draining);

	batches_close(&recorder->batches);
	return error_first(error, join_thread(&recorder->unwinding));
}

static struct error *introduce_threads(struct recorder *recorder, const struct sampling *sampling)
{
	AUTO_ARRAY struct target_threads threads = { 0 };

	if (target_kind(sampling->target) != TARGET_COMMAND)
		TRY(target_list_threads(sampling->target, &threads));
	ARRAY_EACH(thread, &threads) {
		TRY(follower_add_thread(recorder->follower, sampling, thread->tid));
		TRY(sampler_add_thread(record_worker_sampler(recorder->worker), thread->pid,
				       thread->tid, thread->name));
	}
	return NULL;
}

/* A thread that is blocked throughout makes no record, so its stack is taken now. */
static struct error *introduce_waits(struct recorder *recorder, const struct sampled_event *sampled)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	const struct target *target = sampled->sampling->target;
	size_t hidden = 0;

	if (sampled->is_off_cpu && target_kind(target) != TARGET_COMMAND)
		TRY(target_list_members(target, &threads));
	ARRAY_EACH(thread, &threads) {
		bool is_hidden;

		TRY(sampler_add_wait(record_worker_sampler(recorder->worker), thread->tid,
				     sampled->leader, &is_hidden));
		hidden += is_hidden;
	}
	if (hidden)
		notice(recorder->options->messages,
		       "%zu threads count as waiting only once they have run: to see a wait that "
		       "began earlier needs CAP_SYS_PTRACE",
		       hidden);
	return NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;

	TRY(record_worker_create(&(struct record_worker_options){ options, &recorder->events,
								  recorder->sink,
								  recorder->request_fds[1] },
				 &recorder->worker));
	/* Side-band records start before /proc is read, so that no change falls between the two. */
	descriptors_set_state(recorder->descriptors, DESCRIPTORS_SIDE_BAND_ONLY, true);
	for (size_t i = 0; i < options->sampling_count; i++)
		TRY(introduce_threads(recorder, &options->samplings[i]));
	descriptors_set_state(recorder->descriptors, first_state(recorder), true);
	TRY(start_thread(recorder, &recorder->draining, "pmcprof-drain", run_draining));
	ARRAY_EACH(sampled, &recorder->events)
		TRY(introduce_waits(recorder, sampled));
	return start_thread(recorder, &recorder->unwinding, "pmcprof-unwind", run_unwinding);
}

int recorder_failure_fd(const struct recorder *recorder)
{
	return recorder->failure_fd;
}

struct error *recorder_add_count(struct recorder *recorder, const struct log_count *count)
{
	return record_worker_add_count(recorder->worker, count);
}

struct error *recorder_finish(struct recorder *recorder, struct record_summary *summary)
{
	struct sink_summary sent = { 0 };
	struct error *error = end_threads(recorder);

	for (size_t i = 0; i < recorder->options->sampling_count; i++)
		if (target_was_signalled(recorder->options->samplings[i].target))
			sink_hurry(recorder->sink);
	error = error_first(error, sink_close(recorder->sink, &sent));
	*summary = (struct record_summary){ .unsent_samples = sent.unsent_samples,
					    .withheld_samples = recorder->withheld_samples,
					    .size_bytes = sent.size_bytes };
	if (recorder->worker && record_worker_sampler(recorder->worker))
		record_worker_summarize(recorder->worker, summary);
	return error;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	error_destroy(end_threads(recorder));
	record_worker_destroy(recorder->worker);
	sink_cleanup(&recorder->sink);
	follower_destroy(recorder->follower);
	descriptors_destroy(recorder->descriptors);
	kernel_walker_destroy(recorder->events.kernel_walker);
	ring_set_release(&recorder->rings.set);
	sampled_events_release(&recorder->events);
	batches_release(&recorder->batches);
	cleanup_close(&recorder->request_fds[0]);
	cleanup_close(&recorder->request_fds[1]);
	cleanup_close(&recorder->failure_fd);
	free(recorder);
}
