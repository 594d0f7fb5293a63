#include "snapshot/backtrace.h"

#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/report.h"
#include "sampler/ptrace_stop.h"
#include "snapshot/capture.h"
#include "snapshot/snapshot_log.h"
#include "snapshot/text_report.h"

struct backtracer {
	const struct backtrace_options *options;
	struct target *target;
	struct snapshot_log *log;
	struct capturer *capturer;
	struct target_threads threads;
	struct sample_states states; /* kept only for the text */
	uint64_t snapshot_count;
	uint64_t stack_count;
	uint64_t traced_count;
	uint32_t tracer;
	uint64_t timeout_count;
};

static void backtracer_release(struct backtracer *backtracer)
{
	free(backtracer->states.items);
	free(backtracer->threads.items);
	capturer_cleanup(&backtracer->capturer);
	snapshot_log_cleanup(&backtracer->log);
	target_cleanup(&backtracer->target);
}

static struct error *add_stack(struct backtracer *backtracer, const struct target_thread *thread,
			       const struct capture *capture)
{
	const struct backtrace_options *options = backtracer->options;
	bool is_text = !options->log && options->format == BACKTRACE_TEXT;

	if (is_text)
		TRY(ARRAY_PUSH(&backtracer->states, capture->status.state));
	backtracer->stack_count++;
	TRY(sampler_add_thread(snapshot_log_sampler(backtracer->log), thread->pid, thread->tid,
			       thread->name));
	/* One more frame lets the text say that there are more. */
	return snapshot_log_add(backtracer->log, thread->pid, thread->tid, capture->stack,
				options->depth + is_text);
}

static struct error *take_snapshot(struct backtracer *backtracer)
{
	TRY(target_list_threads(backtracer->target, &backtracer->threads));
	capturer_begin_snapshot(backtracer->capturer);
	ARRAY_EACH(thread, &backtracer->threads) {
		struct capture capture;

		TRY(capturer_take(backtracer->capturer, thread->pid, thread->tid, &capture));
		if (capture.outcome == CAPTURED)
			TRY(add_stack(backtracer, thread, &capture));
		if (capture.outcome == CAPTURE_TRACED) {
			backtracer->traced_count++;
			backtracer->tracer = capture.status.tracer;
		}
		backtracer->timeout_count += capture.outcome == CAPTURE_TIMEOUT;
	}
	backtracer->snapshot_count++;
	return snapshot_log_tick(backtracer->log);
}

/* False if the target is over first. */
static bool wait_until(struct target *target, uint64_t deadline_ns)
{
	struct pollfd wait = { target_fd(target), POLLIN };

	while (!target_is_over(target)) {
		uint64_t now_ns = clock_now_ns();

		if (now_ns >= deadline_ns)
			return true;

		struct timespec left = timespec_of(deadline_ns - now_ns);

		ppoll(&wait, 1, &left, NULL);
	}
	return false;
}

static struct error *take_snapshots(struct backtracer *backtracer)
{
	uint64_t next_ns;

	TRY(target_start(backtracer->target));
	do {
		next_ns = clock_now_ns() + backtracer->options->interval_ns;
		TRY(take_snapshot(backtracer));
	} while (backtracer->snapshot_count < backtracer->options->count &&
		 wait_until(backtracer->target, next_ns));
	return NULL;
}

static struct error *tell_of_gaps(const struct backtracer *backtracer)
{
	FILE *messages = backtracer->options->messages;

	if (!backtracer->stack_count && backtracer->traced_count)
		return error_hint(error_create("cannot stop the target: process %u is tracing it",
					       backtracer->tracer),
				  "detach that debugger or tracer, or stop the target with it");
	if (backtracer->traced_count)
		notice(messages,
		       "stacks left out, of running threads that process %u is tracing: %s",
		       backtracer->tracer, text_count(backtracer->traced_count).text);
	if (backtracer->timeout_count)
		notice(messages, "stacks left out, of threads that did not stop in time: %s",
		       text_count(backtracer->timeout_count).text);
	if (!backtracer->stack_count)
		return error_create("found no stack: the target has ended, or runs no program");
	if (backtracer->snapshot_count < backtracer->options->count)
		notice(messages, "ended after %s of %s snapshots",
		       text_count(backtracer->snapshot_count).text,
		       text_count(backtracer->options->count).text);
	return NULL;
}

static struct error *print_stacks(const struct backtracer *backtracer, FILE *out)
{
	const struct backtrace_options *options = backtracer->options;
	char *path = snapshot_log_path(backtracer->log);
	struct report_options report = {
		.profile = { .sources = &path, .source_count = 1, .symbols = options->symbols },
		.format = REPORT_FOLDED,
	};

	if (options->format == BACKTRACE_FOLDED)
		return report_run(&report, out);
	return text_report_write(&report.profile, &backtracer->states, options->depth, out);
}

struct error *backtrace_run(const struct backtrace_options *options, FILE *out)
{
	SCOPED(backtracer) backtracer = { options };
	AUTO(symbolizer) *symbolizer = NULL;
	uint64_t size_bytes;

	if (!ptrace_stop_is_safe(arch_native()))
		return error_create("backtrace needs x86-64 or arm64");
	/* A wrong --sysroot is refused before the snapshots are taken. */
	TRY(symbolizer_create(&options->symbols, &symbolizer));
	TRY(target_create(&options->target, &backtracer.target));
	TRY(snapshot_log_create(options->log, target_description(backtracer.target),
				options->leaves_out_command_lines || !options->log,
				options->messages, &backtracer.log));
	TRY(capturer_create(sampler_walker(snapshot_log_sampler(backtracer.log)), options->depth,
			    &backtracer.capturer));
	TRY(take_snapshots(&backtracer));
	TRY(snapshot_log_finish(backtracer.log, &size_bytes));
	TRY(tell_of_gaps(&backtracer));
	if (!options->log)
		return print_stacks(&backtracer, out);
	notice(options->messages, "%s stacks, %s to %s", text_count(backtracer.stack_count).text,
	       text_size(size_bytes).text,
	       strcmp(options->log, "-") == 0 ? "stdout" : options->log);
	sampler_warn(snapshot_log_sampler(backtracer.log), options->messages);
	return NULL;
}
