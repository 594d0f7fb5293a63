#include "count/stat.h"

#include <string.h>

#include "base/clock.h"
#include "pmcprof/command.h"
#include "pmcprof/event_flags.h"
#include "pmcprof/ssh_flags.h"
#include "pmcprof/target_flags.h"

#define FIELD(name) offsetof(struct stat_arguments, name)

enum {
	DEFAULT_ROTATION = 2
};

struct stat_arguments {
	struct target_options target;
	struct word_list event_texts;
	struct event_list events;
	struct stat_options stat;
	struct ssh_options ssh;
	bool wants_csv;
	bool wants_json;
};

static struct error *flag_split(void *field, const char *text)
{
	static const char *const names[] = { "thread", "cpu", NULL };
	unsigned choice;

	TRY(parse_choice(text, names, &choice));
	*(enum count_split *)field = choice == 0 ? COUNT_PER_THREAD : COUNT_PER_CPU;
	return NULL;
}

static struct error *flag_rotation(void *field, const char *text)
{
	uint64_t size = DEFAULT_ROTATION;

	if (text)
		TRY(parse_count(text, 1, EVENT_MOST_IN_LIST, &size));
	*(size_t *)field = size;
	return NULL;
}

static struct error *flag_interval(void *field, const char *text)
{
	TRY(flag_duration(field, text));
	return *(uint64_t *)field >= NS_PER_MS ? NULL
					       : error_usage("the time must be at least 1ms");
}

static const struct flag flags[] = {
	{ 'e', "event", "EVENT,...", flag_texts, FIELD(event_texts),
	  "what to count; may be repeated" },
	{ 0, "topdown", NULL, flag_switch, FIELD(stat.is_topdown),
	  "show where the pipeline's slots go, and the bottleneck" },
	{ 'I', "interval", "TIME", flag_interval, FIELD(stat.interval_ns),
	  "print the counts of each such interval" },
	{ 0, "per", "thread|cpu", flag_split, FIELD(stat.counting.split),
	  "a count for each, not the total" },
	{ 0, "rotate", "[N]", flag_rotation, FIELD(stat.counting.rotation),
	  "count N events at a time (2), in turns" },
	{ 0, "slice", "TIME", flag_interval, FIELD(stat.counting.slice_ns),
	  "the length of a turn (1s)" },
	{ 0, "csv", NULL, flag_switch, FIELD(wants_csv), "print CSV" },
	{ 0, "json", NULL, flag_switch, FIELD(wants_json),
	  "print a JSON object for each interval" },
	{ 'o', "output", "FILE", flag_text, FIELD(stat.output), "write there, not to stdout" },
	FLAG_OF_PERF('x', "field-separator", "use --csv"),
	FLAG_OF_PERF('A', "no-aggr", "use --per cpu"),
	FLAG_OF_PERF(0, "per-thread", "use --per thread"),
	FLAG_OF_PERF(0, "interval-print", "use -I with a unit, as in -I 100ms"),
	FLAG_OF_PERF(0, "timeout", "use -d with a unit, as in -d 500ms"),
	{ 0 },
};

static const struct flag_group groups[] = {
	{ flags, 0 },
	{ event_tables_flags, FIELD(events.tables) },
	{ target_flags, FIELD(target) },
#ifndef RECORDER_ONLY
	{ ssh_flags, FIELD(ssh) },
#endif
	{ 0 },
};

static struct error *complete_options(struct stat_arguments *options)
{
	struct count_options *counting = &options->stat.counting;

	if (options->wants_csv && options->wants_json)
		return error_usage("choose one of --csv and --json");
	if (options->stat.is_topdown && (options->event_texts.count || counting->rotation))
		return error_usage("--topdown chooses its events and their turns: leave out -e and "
				   "--rotate");
	options->stat.is_of_all_cpus = options->target.all_cpus && !options->target.cgroup;
	if (counting->slice_ns && !counting->rotation)
		return error_hint(
			error_usage("--slice is the length of a turn, but nothing rotates"),
			"add --rotate");
	options->stat.format = options->wants_json  ? STAT_JSON
			       : options->wants_csv ? STAT_CSV
						    : STAT_TABLE;
	/* What a program will read must not be mixed with the command's own output. */
	options->target.output_takes_stdout =
		options->stat.format != STAT_TABLE &&
		(!options->stat.output || !strcmp(options->stat.output, "-"));
	counting->slice_ns = counting->slice_ns ?: NS_PER_S;
	counting->events = &options->events;
	counting->messages = options->target.messages = stderr;
	/* Rotation is for looking at threads, or at CPUs if those were chosen. */
	if (counting->rotation && counting->split == COUNT_TOTAL && !options->target.all_cpus &&
	    !options->target.cpus.count && !options->target.cgroup)
		counting->split = COUNT_PER_THREAD;
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct stat_arguments *options = invocation->options;
	AUTO(target) *target = NULL;

#ifndef RECORDER_ONLY
	TRY(ssh_flags_check(&options->ssh));
	if (options->ssh.host)
		return ssh_flags_run(&options->ssh, &stat_command, options->stat.output,
				     invocation);
#endif
	options->target.command = invocation->operands.command;
	TRY(event_flags_parse(&options->event_texts, &options->events));
	TRY(complete_options(options));

	struct error *error = target_create(&options->target, &target);

	options->stat.counting.target = target;
	error = error ?: stat_run(&options->stat, &invocation->status);
	invocation->status = invocation->status ?: target_failure_status(error);
	return error;
}

static void release(void *untyped)
{
	struct stat_arguments *options = untyped;

	target_options_release(&options->target);
	free(options->event_texts.items);
	free(options->ssh.more.items);
	event_list_release(&options->events);
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count events, in total or for each thread or CPU",
	.usage = "[FLAGS] TARGET",
	.details =
		"TARGET is -- COMMAND..., or -p, --name, -t, -a, -C or --cgroup. Without -e it counts\n"
		"time, switches, migrations, faults, cycles, instructions and branches. Where an event\n"
		"had a counter for only part of the time, its count is scaled up; COVERAGE is that part.\n",
	.examples =
		"  pmcprof stat -- make\n"
		"  pmcprof stat --topdown -- ./app\n"
		"  pmcprof stat -e '{cycles,instructions}' --per thread -p 1234 -d 5\n"
		"  pmcprof stat --name postgres --tree -d 10\n"
		"  pmcprof stat -a --per cpu -I 1 --json\n"
		"  pmcprof stat --rotate 2 --slice 100ms -e cycles,instructions,branches,branch-misses -p 1234\n",
	.flags = groups,
	.operand_style = OPERANDS_COMMAND,
	.options_size = sizeof(struct stat_arguments),
	.run = run,
	.release = release,
};
