#include "count/stat.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "count/topdown_output.h"

/* The groups keep each ratio's two events together, should the kernel have to multiplex. */
#define DEFAULT_EVENTS                                                                             \
	"task-clock,context-switches,cpu-migrations,page-faults,"                                  \
	"{cycles,instructions},{branches,branch-misses}"

static struct error *print_now(struct stat_output *output, struct counters *counters,
			       uint64_t time_ns)
{
	TRY(counters_read(counters, COUNT_SINCE_LAST_READ, &output->rows));
	output->length_ns = time_ns - output->time_ns;
	output->time_ns = time_ns;
	TRY(output->topdown ? topdown_output_print(output, output->topdown)
			    : stat_output_print(output));
	output->is_first = false;
	if (fflush(output->stream) != 0)
		return error_hint(error_system(errno, "cannot write the counts"),
				  "make room, or write them elsewhere with -o");
	return NULL;
}

static struct error *count_until_over(struct stat_output *output, struct counters *counters,
				      uint64_t start_ns)
{
	struct target *target = output->options->counting.target;
	uint64_t interval_ns = output->options->interval_ns;
	struct pollfd waited[] = { { target_fd(target), POLLIN },
				   { counters_fd(counters), POLLIN } };
	uint64_t next_ns = start_ns + interval_ns;

	while (!target_is_over(target)) {
		uint64_t now_ns = clock_now_ns();

		if (interval_ns && now_ns >= next_ns) {
			TRY(print_now(output, counters, now_ns - start_ns));
			next_ns += ((now_ns - next_ns) / interval_ns + 1) * interval_ns;
		}
		poll(waited, COUNT_OF(waited), interval_ns ? clock_ms_until(next_ns) : -1);
		TRY(counters_serve(counters));
	}
	return NULL;
}

static struct error *count_and_print(struct stat_output *output, struct counters *counters,
				     int *status)
{
	struct target *target = output->options->counting.target;

	TRY(counters_start(counters));

	uint64_t start_ns = clock_now_ns();

	TRY(target_start(target));

	struct error *error = count_until_over(output, counters, start_ns);
	uint64_t length_ns = clock_now_ns() - start_ns;

	error = error_first(error, counters_stop(counters));
	/* Before the last read: threads that exit here then have their exit counts. */
	*status = target_finish(target);
	return error ?: print_now(output, counters, length_ns);
}

struct error *stat_run(const struct stat_options *given, int *status)
{
	struct stat_options options = *given;
	SCOPED(event_list) defaults = { 0 };
	SCOPED(topdown_plan) plan = { 0 };
	AUTO(counters) *counters = NULL;
	struct stat_output output = { .options = &options, .is_first = true };

	if (options.is_topdown) {
		bool is_whole = options.is_of_all_cpus && options.counting.split == COUNT_TOTAL;

		TRY(topdown_plan_make(&plan, is_whole ? TOPDOWN_COUNT_WHOLE : TOPDOWN_COUNT_PART,
				      &defaults, options.counting.messages));
		options.counting.events = &defaults;
		output.topdown = &plan;
	} else if (!options.counting.events || !options.counting.events->count) {
		TRY(event_list_parse(&defaults, DEFAULT_EVENTS));
		options.counting.events = &defaults;
	}
	options.counting.skips_refused = !options.is_topdown;
	options.counting.is_read_early = options.interval_ns;
	TRY(counters_create(&options.counting, &counters));
	output.counters = counters;
	TRY(file_open_output(options.output, stdout, &output.stream));

	struct error *error = count_and_print(&output, counters, status);

	return error_first(error, file_close_output(output.stream, options.output));
}
