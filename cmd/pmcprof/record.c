#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "heap/launch.h"
#include "log/messages.h"
#include "pmcprof/event_flags.h"
#include "pmcprof/record_flags.h"
#include "pmcprof/rotation_flags.h"
#include "pmcprof/rule_flags.h"
#include "pmcprof/ssh_flags.h"
#include "pmcprof/target_flags.h"
#include "source/remote.h"
#include "symbol/remote_rules.h"

struct record_arguments {
	struct record_flags flags;
	struct target_options target;
	struct recorder_command remote;
	bool ends_with_stdin;
	bool asks_for_rules;
	bool is_quiet;
};

#define FIELD(name) offsetof(struct record_arguments, name)

static const struct flag own_flags[] = {
	{ 'o', "output", "SINK", flag_text, FIELD(flags.record.sink),
	  "a file (" LOG_DEFAULT_PATH "), - or HOST:PORT" },
	{ 'q', "quiet", NULL, flag_switch, FIELD(is_quiet), "print no summary" },
	{ 0, "until-stdin-closes", NULL, flag_switch, FIELD(ends_with_stdin),
	  "stop when stdin ends; the command gets none" },
	{ 0, "rules-from-stdin", NULL, flag_switch, FIELD(asks_for_rules),
	  "the same, and ask for unwind rules; --ssh uses it" },
	{ 0 },
};

static const struct flag_group groups[] = {
	{ record_flags, FIELD(flags) },
	{ event_tables_flags, FIELD(flags.event_tables) },
	{ target_flags, FIELD(target) },
	{ own_flags, 0 },
	{ rotation_flags, FIELD(flags.record.rotation) },
	{ rule_flags, FIELD(remote.rules) },
#ifndef RECORDER_ONLY
	{ ssh_flags, FIELD(remote.ssh) },
#endif
	{ 0 },
};

/* Moves stdin to a descriptor that the command does not inherit. */
static struct error *take_stdin(int *fd)
{
	*fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (*fd < 0 || !freopen("/dev/null", "r", stdin))
		return error_system(errno, "cannot watch stdin");
	return NULL;
}

static struct error *record_target(struct record_arguments *options, struct target *target,
				   int *status)
{
	AUTO(recorder) *recorder = NULL;
	struct record_summary summary;

	TRY(recorder_create(&options->flags.record, &recorder));

	struct error *error = recorder_run(recorder, &options->flags.record, target, &summary);
	bool has_lost_reader = error && error->code == EPIPE;

	/*
	 * After a failure of ours the command runs on to its end, unless it was run for a reader.
	 */
	recorder_destroy(TAKE(recorder));
	if (has_lost_reader && options->ends_with_stdin)
		target_stop(target);
	summary.has_unsampled_descendants =
		!summary.totals.samples && target_has_descendants(target);
	*status = target_finish(target);
	if (options->is_quiet || target_failure_status(error) || has_lost_reader)
		return error;
	if (!target_was_signalled(target))
		messages_await_reader();
	record_summary_print(&summary, options->flags.record.sink, stderr);
	return error;
}

static struct error *check_phase_flags(const struct record_arguments *options)
{
	const struct record_options *record = &options->flags.record;
	bool reads_stdin = record->control && strcmp(record->control, "-") == 0;

	if (record->starts_paused && record->delay_ns)
		return error_usage("--paused and --delay both say when to start: give one of them");
	if (record->starts_paused && !record->control)
		return error_hint(error_usage("with --paused alone, nothing could resume sampling"),
				  "add --control PIPE and write resume to it, or use --delay TIME");
	if (reads_stdin && (options->target.command || options->ends_with_stdin))
		return error_hint(error_usage("--control - needs standard input to itself"),
				  "give --control the name of a pipe");
	return NULL;
}

static struct error *record_here(struct record_arguments *options, int *status)
{
	struct record_options *record = &options->flags.record;
	SCOPED(event_list) events = { .tables = options->flags.event_tables };
	SCOPED(heap_launch) heap = { 0 };
	AUTO(target) *target = NULL;
	AUTO(rule_supplier) *rules = NULL;
	AUTO_CLOSE int lifeline_fd = -1;

	TRY(check_phase_flags(options));
	if (options->target.duration_ns)
		options->target.duration_ns += record->delay_ns;
	record->stays_per_thread |= getenv("PMCPROF_PER_THREAD") != NULL;
	if (record_flags_take_heap_event(&options->flags) || options->flags.records_heap ||
	    options->flags.heap_interval_bytes)
		TRY(heap_launch_prepare(&heap, options->flags.heap_interval_bytes,
					&options->target));
	TRY(event_flags_parse(&options->flags.events, &events));
	if (options->ends_with_stdin)
		TRY(take_stdin(&lifeline_fd));
	if (options->asks_for_rules)
		TRY(remote_rules_create(&lifeline_fd, &rules));
	else if (rule_places_are_set(&options->remote.rules))
		TRY(rule_files_create(&options->remote.rules, &rules));
	record->rule_supplier = rules;
	options->target.output_takes_stdout = strcmp(record->sink, "-") == 0;
	options->target.messages = stderr;
	TRY(target_create(&options->target, &target));
	if (heap.channel)
		TRY(heap_launch_check(target_program(target)));

	struct sampling sampling = options->flags.sampling;

	sampling.events = &events;
	sampling.target = target;
	sampling.heap = heap.channel;
	record->samplings = &sampling;
	record->sampling_count = 1;
	record->lifeline_fd = &lifeline_fd;
	record->messages = stderr;
	return record_target(options, target, status);
}

#ifndef RECORDER_ONLY
static struct error *record_there(struct record_arguments *options, struct invocation *invocation)
{
	SCOPED(command_line) line = { 0 };

	options->remote.is_quiet = options->is_quiet;
	TRY(record_flags_pass_on(&record_command, invocation, &line));
	options->remote.arguments = line.words.items;
	return remote_record_to(&options->remote,
				&(struct sink_options){ options->flags.record.sink, stderr,
							options->flags.record.rotation },
				&invocation->status);
}
#endif

static struct error *run(struct invocation *invocation)
{
	struct record_arguments *options = invocation->options;

	stderr = messages_open();
	if (log_rotation_is_set(&options->flags.record.rotation) && !options->flags.record.sink)
		return error_hint(error_usage("--split and --keep write a folder of logs"),
				  "name it with -o DIR");
	options->flags.record.sink = options->flags.record.sink ?: LOG_DEFAULT_PATH;
	options->target.command = invocation->operands.command;
	options->ends_with_stdin |= options->asks_for_rules;
#ifndef RECORDER_ONLY
	TRY(ssh_flags_check(&options->remote.ssh));
	if (options->remote.ssh.host && target_options_are_set(&options->target))
		return record_there(options, invocation);
#endif

	struct error *error = record_here(options, &invocation->status);

	if (error)
		invocation->status = target_failure_status(error);
	return error;
}

static void release(void *argument)
{
	struct record_arguments *options = argument;

	free(options->remote.ssh.more.items);
	record_flags_release(&options->flags);
	target_options_release(&options->target);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a command, processes or CPUs into a log",
	.usage = "[FLAGS] TARGET",
	.details =
		"TARGET is -- COMMAND, -p, --name, -t, -a, -C or --cgroup. Stacks are unwound while\n"
		"recording, with or without frame pointers. Ctrl-C ends the log cleanly.\n",
	.examples =
		"  pmcprof record -- make -j8                  a command, its children and threads\n"
		"  pmcprof record -p 4242 -d 30 -o server.pmc  a running process, for 30 seconds\n"
		"  pmcprof record --name postgres --tree -d 10 a server and its workers\n"
		"  pmcprof record --delay 5 -d 2 -- ./bench    one phase of a run\n"
		"  pmcprof record -a -e cycles -e cache-misses the whole system, two events\n"
		"  pmcprof record --off-cpu -- ./server        time spent waiting too\n"
		"  pmcprof record --heap -- ./server           who allocates, and what leaks\n"
		"  pmcprof record -a -o :9000                  to a listener, through a tunnel\n",
	.flags = groups,
	.operand_style = OPERANDS_COMMAND,
	.options_size = sizeof(struct record_arguments),
	.run = run,
	.release = release,
};
