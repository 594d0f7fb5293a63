#include "snapshot/backtrace.h"

#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "snapshot/listing.h"

struct survey {
	const struct backtrace_options *options;
	struct target *target;
	struct capturer *capturer;
	struct target_threads threads;
	struct census census;
	uint64_t round_count;
	uint64_t traced_count;
	uint32_t tracer;
	uint64_t timeout_count;
};

static void survey_release(struct survey *survey)
{
	census_release(&survey->census);
	free(survey->threads.items);
	capturer_cleanup(&survey->capturer);
	target_cleanup(&survey->target);
}

static struct error *take_snapshot(struct survey *survey)
{
	TRY(target_list_threads(survey->target, &survey->threads));
	capturer_next_round(survey->capturer);
	ARRAY_EACH(thread, &survey->threads) {
		struct capture capture;

		TRY(capturer_take(survey->capturer, thread->pid, thread->tid, &capture));
		if (capture.outcome == CAPTURED)
			TRY(census_add(&survey->census, thread->tid, thread->name, &capture,
				       survey->options->depth));
		if (capture.outcome == CAPTURE_TRACED) {
			survey->traced_count++;
			survey->tracer = capture.status.tracer;
		}
		survey->timeout_count += capture.outcome == CAPTURE_TIMEOUT;
	}
	survey->round_count++;
	return NULL;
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

static struct error *take_snapshots(struct survey *survey)
{
	uint64_t next_ns;

	TRY(target_start(survey->target));
	do {
		next_ns = clock_now_ns() + survey->options->interval_ns;
		TRY(take_snapshot(survey));
	} while (survey->round_count < survey->options->count &&
		 wait_until(survey->target, next_ns));
	return NULL;
}

static struct error *account_for_gaps(const struct survey *survey)
{
	FILE *messages = survey->options->messages;

	if (!survey->census.total && survey->traced_count)
		return error_hint(error_create("cannot stop the target: process %u is tracing it",
					       survey->tracer),
				  "detach that debugger or tracer, or stop the target with it");
	if (survey->traced_count)
		notice(messages,
		       "stacks left out, of running threads that process %u is tracing: %s",
		       survey->tracer, text_count(survey->traced_count).text);
	if (survey->timeout_count)
		notice(messages, "stacks left out, of threads that did not stop in time: %s",
		       text_count(survey->timeout_count).text);
	if (!survey->census.total)
		return error_create("found no stack: the target has ended, or runs no program");
	if (survey->round_count < survey->options->count)
		notice(messages, "ended after %s of %s snapshots",
		       text_count(survey->round_count).text,
		       text_count(survey->options->count).text);
	return NULL;
}

struct error *backtrace_run(const struct backtrace_options *options, FILE *out)
{
	SCOPED(survey) survey = { options, .census = census_empty() };
	AUTO(symbolizer) *symbolizer = NULL;

	TRY(symbolizer_create(&options->symbols, &symbolizer));
	TRY(capturer_create(options->depth, &survey.capturer));
	TRY(target_create(&options->target, &survey.target));
	TRY(take_snapshots(&survey));
	TRY(account_for_gaps(&survey));
	return listing_write(&survey.census, symbolizer, options, out);
}
