/* Sets the parts of a recording up, runs them on two threads, and takes them down. */
#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/drain.h"
#include "record/encoder.h"

#define LONGEST_BATCH_NS (100 * NS_PER_MS)

struct stage {
	pthread_t thread;
	bool is_running;
	struct error *error;
};

struct recorder {
	const struct record_options *options;
	struct record_plan plan;
	struct rings rings;
	struct attachment *attachment;
	struct sink *sink;
	struct encoder *encoder;
	struct batches batches;
	int stop_fd;
	int failure_fd;
	uint64_t withheld_samples;
	struct stage draining;
	struct stage encoding;
};

static void tell_of_kernel_left_out(const struct recorder *recorder)
{
	ARRAY_EACH(planned, &recorder->plan)
		if (planned->attrs.items->exclude_kernel && !planned->event->has_named_levels) {
			notice(recorder->options->messages,
			       "sampling user space only: the kernel needs root, CAP_PERFMON or "
			       "kernel.perf_event_paranoid below 2");
			return;
		}
}

static struct error *open_events(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct record_plan *plan = &recorder->plan;

	TRY(record_plan_choose_events(plan, options));
	if (plan->count)
		TRY(rings_open(&recorder->rings, target_online_cpus(options->samplings->target),
			       &plan->cpus, record_plan_wanted_ring_bytes(plan, options),
			       plan->items[0].event));
	TRY(record_plan_make_attrs(plan, options, &recorder->rings));
	TRY(attachment_create(plan, options, &recorder->rings, &recorder->attachment));
	tell_of_kernel_left_out(recorder);
	return NULL;
}

struct error *recorder_create(const struct record_options *options, struct recorder **out)
{
	AUTO(recorder) *recorder = NULL;

	TRY_ALLOC(recorder = calloc(1, sizeof(*recorder)));
	recorder->options = options;
	recorder->batches = BATCHES_EMPTY;
	recorder->stop_fd = eventfd(0, EFD_CLOEXEC);
	recorder->failure_fd = eventfd(0, EFD_CLOEXEC);
	if (recorder->stop_fd < 0 || recorder->failure_fd < 0)
		return error_system(errno, "cannot set up the recorder");
	TRY(open_events(recorder));
	TRY(sink_open(options->sink, options->messages, &recorder->sink));
	*out = TAKE(recorder);
	return NULL;
}

static void *run_draining(void *argument)
{
	struct recorder *recorder = argument;
	uint64_t interval_ns = MIN(sink_flush_interval_ns(recorder->sink) / 2, LONGEST_BATCH_NS);

	recorder->draining.error = drain_run(
		&(struct drain_options){ &recorder->rings, recorder->attachment, &recorder->plan,
					 sampler_stack_tops(encoder_sampler(recorder->encoder)),
					 &recorder->batches, interval_ns, recorder->stop_fd },
		&recorder->withheld_samples);
	if (recorder->draining.error)
		eventfd_write(recorder->failure_fd, 1);
	return NULL;
}

static void *run_encoding(void *argument)
{
	struct recorder *recorder = argument;

	thread_ask_for_larger_share();
	recorder->encoding.error = encoder_run(recorder->encoder, &recorder->batches);
	if (recorder->encoding.error)
		eventfd_write(recorder->failure_fd, 1);
	return NULL;
}

static struct error *start_stage(struct recorder *recorder, struct stage *stage, const char *name,
				 void *(*run)(void *))
{
	TRY(thread_start(&stage->thread, name, run, recorder));
	stage->is_running = true;
	return NULL;
}

static struct error *finish_stage(struct stage *stage)
{
	if (stage->is_running)
		pthread_join(stage->thread, NULL);
	stage->is_running = false;
	return TAKE(stage->error);
}

static struct error *finish_stages(struct recorder *recorder)
{
	eventfd_write(recorder->stop_fd, 1);

	struct error *error = finish_stage(&recorder->draining);

	batches_close(&recorder->batches);
	return error_first(error, finish_stage(&recorder->encoding));
}

static struct error *introduce_threads(struct recorder *recorder, const struct target *target)
{
	AUTO_ARRAY struct target_threads threads = { 0 };

	if (target_kind(target) != TARGET_COMMAND)
		TRY(target_list_threads(target, &threads));
	ARRAY_EACH(thread, &threads)
		TRY(sampler_add_thread(encoder_sampler(recorder->encoder), thread->pid, thread->tid,
				       thread->name));
	return NULL;
}

/* A thread that is blocked throughout makes no record, so it is looked at now. */
static struct error *introduce_waits(struct recorder *recorder, const struct planned_event *planned)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	const struct target *target = planned->sampling->target;
	size_t hidden = 0;

	if (planned->is_off_cpu && target_kind(target) != TARGET_COMMAND)
		TRY(target_list_members(target, &threads));
	ARRAY_EACH(thread, &threads) {
		bool is_hidden;

		TRY(sampler_add_wait(encoder_sampler(recorder->encoder), thread->tid,
				     planned->leader, &is_hidden));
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

	TRY(encoder_create(&recorder->plan, options, recorder->sink, &recorder->encoder));
	/* Changes are tracked before /proc is read, so that none falls between the two. */
	attachment_enable(recorder->attachment, true);
	for (size_t i = 0; i < options->sampling_count; i++)
		TRY(introduce_threads(recorder, options->samplings[i].target));
	attachment_enable(recorder->attachment, false);
	TRY(start_stage(recorder, &recorder->draining, "pmcprof-drain", run_draining));
	ARRAY_EACH(planned, &recorder->plan)
		TRY(introduce_waits(recorder, planned));
	return start_stage(recorder, &recorder->encoding, "pmcprof-unwind", run_encoding);
}

int recorder_failure_fd(const struct recorder *recorder)
{
	return recorder->failure_fd;
}

struct error *recorder_add_count(struct recorder *recorder, const struct log_count *count)
{
	return encoder_add_count(recorder->encoder, count);
}

struct error *recorder_finish(struct recorder *recorder, struct record_summary *summary)
{
	struct sink_summary sent = { 0 };
	struct error *error = finish_stages(recorder);

	error = error_first(error, sink_close(recorder->sink, &sent));
	*summary = (struct record_summary){ .unsent_samples = sent.unsent_samples,
					    .withheld_samples = recorder->withheld_samples,
					    .size_bytes = sent.size_bytes };
	if (recorder->encoder)
		encoder_summarize(recorder->encoder, summary);
	return error;
}

static struct error *run_until_over(struct recorder *recorder, struct target *target)
{
	const struct record_options *options = recorder->options;
	struct pollfd watched[] = {
		{ recorder->failure_fd, POLLIN },
		{ target_fd(target), POLLIN },
		{ options->lifeline_fd ? *options->lifeline_fd : -1, POLLIN },
	};
	char ignored[256];

	TRY(recorder_start(recorder));
	TRY(target_start(target));
	while (!watched[0].revents && !target_is_over(target)) {
		if (poll(watched, COUNT_OF(watched), -1) < 0 && errno != EINTR)
			return error_system(errno, "cannot wait for the target");
		if (watched[2].revents && read(watched[2].fd, ignored, sizeof(ignored)) <= 0)
			target_stop(target);
	}
	return NULL;
}

struct error *recorder_run(struct recorder *recorder, struct target *target,
			   struct record_summary *summary)
{
	struct error *error = run_until_over(recorder, target);

	return error_first(error, recorder_finish(recorder, summary));
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	error_destroy(finish_stages(recorder));
	encoder_destroy(recorder->encoder);
	sink_cleanup(&recorder->sink);
	attachment_destroy(recorder->attachment);
	rings_release(&recorder->rings);
	record_plan_release(&recorder->plan);
	batches_release(&recorder->batches);
	cleanup_close(&recorder->stop_fd);
	cleanup_close(&recorder->failure_fd);
	free(recorder);
}
