#include "compare/run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "compare/confine.h"
#include "count/counters.h"
#include "target/cpuset.h"
#include "target/sideband.h"

/* A command that ends this long after its exit record has left our sight, as a setuid one does. */
#define LONGEST_EXIT_NS (100 * NS_PER_MS)

enum {
	SWITCH_RING_BYTES = 256 << 10,
	KEPT_OUTPUT_BYTES = 64 << 10,
	TRIM_OUTPUT_MS = 100,
	MOST_RUNS = 2,
	FDS_PER_RUN = 4,
};

struct run {
	struct run_options options;
	struct run_result result;
	int input_fd;
	int output_fd;
	struct target_options target_options;
	struct target *target;
	struct sampling sampling;
	struct record_options record_options;
	struct recorder *recorder;
	struct count_options count_options;
	struct counters *counters;

	struct ring_set switch_rings;
	struct sideband_fds switch_fds;
	int switch_poll_fd;
	uint64_t lost_switches;
	struct stopwatch stopwatch;
	uint64_t start_ns;
	uint64_t end_ns; /* 0 while it runs */
};

struct run_inheritance run_inheritance_now(void)
{
	struct run_inheritance inheritance;

	pthread_sigmask(SIG_SETMASK, NULL, &inheritance.mask);
	getrlimit(RLIMIT_NOFILE, &inheritance.descriptors);
	return inheritance;
}

static void prepare_process(const void *context)
{
	const struct run *run = context;

	dup2(run->input_fd, STDIN_FILENO);
	dup2(run->output_fd, STDOUT_FILENO);
	dup2(run->output_fd, STDERR_FILENO);
	setrlimit(RLIMIT_NOFILE, &run->options.inheritance->descriptors);
	sigprocmask(SIG_SETMASK, &run->options.inheritance->mask, NULL);
	if (run->options.cpu >= 0) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(run->options.cpu, &cpus);
		if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0)
			_exit(CONFINE_BROKEN_STATUS);
	}
	if (run->options.is_confined)
		confine_this_process();
}

static struct error *watch_switches(struct run *run)
{
	AUTO_ARRAY struct target_threads threads = { 0 };
	AUTO_ARRAY struct id_list cpus = { 0 };

	TRY(cpuset_add_affinity(0, target_online_cpus(run->target), &cpus));
	run->stopwatch.cpu_count = MAX(cpus.count, 1);
	TRY(target_list_threads(run->target, &threads));
	TRY(sideband_add_cpu_rings(&run->switch_rings, run->target,
				   (struct ring_options){ .size_bytes = SWITCH_RING_BYTES },
				   run->switch_poll_fd));
	for (size_t i = 0; threads.count && i < run->switch_rings.count; i++) {
		const struct ring *ring = &run->switch_rings.items[i];
		struct perf_place place = { (pid_t)threads.items->tid, (int)ring->cpu, -1, -1 };
		struct perf_event_attr attr = ring_dummy_attr();
		AUTO_CLOSE int fd = -1;

		attr.inherit = attr.enable_on_exec = true;
		attr.context_switch = attr.task = attr.comm = attr.comm_exec = true;
		TRY(perf_open(&perf_dummy_event, &attr, &place, &fd));
		TRY(ring_set_output(ring, fd));
		TRY(ARRAY_PUSH(&run->switch_fds, fd));
		take_fd(&fd);
	}
	return NULL;
}

/* Both sides must pay the same for each sample, so nothing may switch methods midway. */
static struct error *open_recorder(struct run *run)
{
	run->sampling = (struct sampling){ .target = run->target,
					   .frequency_hz = run->options.frequency_hz };
	run->record_options = (struct record_options){ .samplings = &run->sampling,
						       .sampling_count = 1,
						       .sink = run->options.log_path,
						       .description = run->options.description,
						       .walker = WALKER_COPY,
						       .stays_per_thread = true,
						       .messages = run->options.messages };
	return recorder_create(&run->record_options, &run->recorder);
}

static struct error *open_counters(struct run *run)
{
	run->count_options = (struct count_options){ .events = run->options.instructions,
						     .target = run->target,
						     .skips_refused = true };
	return run->options.instructions ? counters_create(&run->count_options, &run->counters)
					 : NULL;
}

struct error *run_create(const struct run_options *options, struct run **out)
{
	AUTO(run) *run = NULL;

	TRY_ALLOC(run = calloc(1, sizeof(*run)));
	run->options = *options;
	run->input_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	run->output_fd = memfd_create("output", MFD_CLOEXEC);
	run->switch_poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (run->input_fd < 0 || run->output_fd < 0 || run->switch_poll_fd < 0 ||
	    fcntl(run->output_fd, F_SETFL, O_APPEND) != 0)
		return error_system(errno, "cannot prepare to run %s", options->description);
	run->target_options = (struct target_options){ .command = options->command,
						       .before_exec = prepare_process,
						       .before_exec_context = run };
	TRY(target_create(&run->target_options, &run->target));
	/* Before the recorder, whose rings take what is left of the memory that may be locked. */
	TRY(watch_switches(run));
	TRY(open_recorder(run));
	TRY(open_counters(run));
	*out = TAKE(run);
	return NULL;
}

void run_destroy(struct run *run)
{
	if (run->target) {
		target_stop(run->target);
		target_finish(run->target);
	}
	counters_cleanup(&run->counters);
	recorder_cleanup(&run->recorder);
	sideband_fds_release(&run->switch_fds);
	ring_set_release(&run->switch_rings);
	stopwatch_release(&run->stopwatch);
	target_cleanup(&run->target);
	cleanup_close(&run->switch_poll_fd);
	cleanup_close(&run->output_fd);
	cleanup_close(&run->input_fd);
	free(run);
}

static struct error *take_switch(void *context, const struct ring *ring, uint32_t type,
				 const struct perf_record *record, struct cursor body)
{
	return stopwatch_add(context, record);
}

/* Where the part of the output that is kept begins. */
static off_t output_start(const struct run *run)
{
	struct stat status;

	return fstat(run->output_fd, &status) == 0 ? MAX(status.st_size - KEPT_OUTPUT_BYTES, 0) : 0;
}

static struct error *serve(struct run *run)
{
	struct epoll_event ready[64];

	if (!run->end_ns && target_is_over(run->target))
		run->end_ns = clock_perf_ns();
	epoll_wait(run->switch_poll_fd, ready, COUNT_OF(ready), 0);
	TRY(sideband_drain(&run->switch_rings, take_switch, &run->stopwatch, &run->lost_switches));
	fallocate(run->output_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, output_start(run));
	return run->counters ? counters_serve(run->counters) : NULL;
}

static void read_stopwatch(struct run *run)
{
	struct run_result *result = &run->result;
	uint64_t exit_ns = run->stopwatch.exit_ns;

	result->is_timed =
		!run->lost_switches && exit_ns && run->end_ns < exit_ns + LONGEST_EXIT_NS;
	result->clock =
		result->is_timed
			? run->stopwatch.at_exit
			: (struct stopwatch_reading){ .elapsed_ns = run->end_ns - run->start_ns };
}

static struct error *read_instructions(struct run *run)
{
	const struct count_rows *rows;

	TRY(counters_stop(run->counters));
	TRY(counters_read(run->counters, COUNT_SINCE_START, &rows));
	if (rows->count && rows->items->counts->state == COUNT_COUNTED)
		run->result.instructions = rows->items->counts->value;
	return NULL;
}

/* Waits until a run needs service. Sets *has_failed if a recorder has. */
static void await_runs(struct run *const *runs, size_t count, bool *has_failed)
{
	struct pollfd watched[MOST_RUNS][FDS_PER_RUN] = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct run *run = runs[i];
		const int fds[FDS_PER_RUN] = { recorder_failure_fd(run->recorder),
					       run->end_ns ? -1 : target_fd(run->target),
					       run->switch_poll_fd,
					       run->counters ? counters_fd(run->counters) : -1 };

		for (size_t k = 0; k < FDS_PER_RUN; k++)
			watched[i][k] = (struct pollfd){ fds[k], POLLIN };
	}
	poll((struct pollfd *)watched, count * FDS_PER_RUN, TRIM_OUTPUT_MS);
	for (size_t i = 0; i < count; i++)
		*has_failed |= watched[i][0].revents != 0;
}

static struct error *serve_until_over(struct run *const *runs, size_t count)
{
	for (bool has_failed = false; !has_failed;) {
		size_t ended = 0;

		for (size_t i = 0; i < count; i++) {
			struct run *run = runs[i];

			TRY(serve(run));
			ended += run->end_ns != 0;
			if (run->end_ns &&
			    (target_was_signalled(run->target) || target_finish(run->target)))
				return NULL;
		}
		if (ended == count)
			return NULL;
		await_runs(runs, count, &has_failed);
	}
	return NULL;
}

static struct error *finish(struct run *run)
{
	target_stop(run->target);
	run->result.status = target_finish(run->target);
	run->result.was_signalled = target_was_signalled(run->target);
	read_stopwatch(run);
	TRY(recorder_finish(run->recorder, &run->result.recording));
	return run->counters ? read_instructions(run) : NULL;
}

struct error *run_all(struct run *const *runs, size_t count)
{
	struct error *error = NULL;

	for (size_t i = 0; i < count; i++) {
		TRY(recorder_start(runs[i]->recorder));
		if (runs[i]->counters)
			TRY(counters_start(runs[i]->counters));
	}
	for (size_t i = 0; i < count; i++) {
		runs[i]->start_ns = clock_perf_ns();
		TRY(target_start(runs[i]->target));
	}
	TRY(serve_until_over(runs, count));
	for (size_t i = 0; i < count; i++)
		error = error_first(error, finish(runs[i]));
	return error;
}

const struct run_result *run_result(const struct run *run)
{
	return &run->result;
}

void run_show_output(const struct run *run, FILE *stream)
{
	off_t start = output_start(run);
	char output[KEPT_OUTPUT_BYTES];
	ssize_t size = pread(run->output_fd, output, sizeof(output), start);

	if (start)
		notice(stream, "the last %s of its output:", text_size(sizeof(output)).text);
	if (size <= 0)
		return;
	fwrite(output, 1, size, stream);
	if (output[size - 1] != '\n')
		fputc('\n', stream);
}
