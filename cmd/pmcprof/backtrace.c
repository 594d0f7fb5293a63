#include "snapshot/backtrace.h"

#include "base/clock.h"
#include "pmcprof/command.h"
#include "pmcprof/symbol_flags.h"
#include "pmcprof/target_flags.h"

enum {
	DEFAULT_PRINTED_DEPTH = 32,
	LARGEST_DEPTH = LOG_DEEPEST_STACK - 1,
};

struct backtrace_flags {
	struct backtrace_options options;
	bool has_format;
};

static struct error *set_format(void *field, const char *text)
{
	static const char *const names[] = { "text", "folded", NULL };

	struct backtrace_flags *flags = field;

	flags->has_format = true;
	return parse_choice(text, names, &flags->options.format);
}

static struct error *set_interval(void *field, const char *text)
{
	return parse_duration(text, field);
}

static struct error *set_depth(void *field, const char *text)
{
	return parse_count(text, 1, LARGEST_DEPTH, field);
}

#define FIELD(name) offsetof(struct backtrace_flags, options.name)

static const struct flag flags[] = {
	{ 'p', "pid", "PID,...", flag_ids, FIELD(target.pids), "all threads of these processes" },
	{ 0, "name", "NAME", flag_process_name, FIELD(target.names),
	  "running processes of this name or wildcard" },
	{ 0, "tree", NULL, flag_switch, FIELD(target.has_tree),
	  "with -p or --name: also their running descendants" },
	{ 't', "tid", "TID,...", flag_ids, FIELD(target.tids), "only these threads" },
	{ 'n', "count", "COUNT", flag_count, FIELD(count), "snapshots to take (50)" },
	{ 'i', "interval", "TIME", set_interval, FIELD(interval_ns),
	  "from one to the next (100ms)" },
	{ 0, "depth", "N", set_depth, FIELD(depth), "frames of each stack (32; all with -o)" },
	{ 0, "format", "FORMAT", set_format, 0, "text or folded" },
	{ 'o', "output", "LOG", flag_text, FIELD(log),
	  "write a log for report, diff and export instead" },
	{ 0, "no-command-lines", NULL, flag_switch, FIELD(leaves_out_command_lines),
	  "leave command lines out of the log" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct backtrace_flags *given = invocation->options;
	struct backtrace_options *options = &given->options;

	if (!target_options_are_set(&options->target))
		return error_usage("name a running process with -p PID or --name NAME");
	if (options->log && given->has_format)
		return error_usage("-o writes a log, which has no --format: give one of them");
	if (!options->depth)
		options->depth = options->log ? LARGEST_DEPTH : DEFAULT_PRINTED_DEPTH;
	options->messages = options->target.messages = options->symbols.messages = stderr;
	return backtrace_run(options, stdout);
}

static void release(void *options)
{
	target_options_release(&((struct backtrace_flags *)options)->options.target);
}

const struct command backtrace_command = {
	.name = "backtrace",
	.summary = "show where the threads of a running process are",
	.usage = "-p PID,... [FLAG...]",
	.details = "Identical stacks are merged, most frequent first. Waiting threads count too.\n",
	.examples = "  pmcprof backtrace -p 1234 -n 1\n"
		    "  pmcprof backtrace -p 1234 -n 200 -i 20ms --depth 100 --format folded\n"
		    "  pmcprof backtrace --name postgres -n 200 -o hang.pmc\n",
	.flags = (const struct flag_group[]){ { flags }, { symbol_flags, FIELD(symbols) }, { 0 } },
	.options_size = sizeof(struct backtrace_flags),
	.defaults =
		&(const struct backtrace_flags){ { .count = 50, .interval_ns = 100 * NS_PER_MS } },
	.run = run,
	.release = release,
};
