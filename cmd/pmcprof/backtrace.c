#include "snapshot/backtrace.h"

#include "base/clock.h"
#include "pmcprof/command.h"
#include "pmcprof/symbol_flags.h"

static struct error *set_format(void *field, const char *text)
{
	static const char *const names[] = { "text", "folded", NULL };

	return parse_choice(text, names, field);
}

static struct error *set_interval(void *field, const char *text)
{
	return parse_duration(text, field);
}

static struct error *set_depth(void *field, const char *text)
{
	return parse_count(text, 1, LOG_DEEPEST_STACK - 1, field);
}

#define FIELD(name) offsetof(struct backtrace_options, name)

static const struct flag flags[] = {
	{ 'p', "pid", "PID,...", flag_ids, FIELD(target.pids), "all threads of these processes" },
	{ 't', "tid", "TID,...", flag_ids, FIELD(target.tids), "only these threads" },
	{ 'n', "count", "COUNT", flag_count, FIELD(count), "snapshots to take (50)" },
	{ 'i', "interval", "TIME", set_interval, FIELD(interval_ns),
	  "from one to the next (100ms)" },
	{ 0, "depth", "N", set_depth, FIELD(depth), "frames to show of each stack (32)" },
	{ 0, "format", "FORMAT", set_format, FIELD(format), "text or folded" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct backtrace_options *options = invocation->options;

	if (!target_options_are_set(&options->target))
		return error_usage("name a running process with -p PID");
	options->messages = options->symbols.messages = stderr;
	return backtrace_run(options, stdout);
}

static void release(void *options)
{
	target_options_release(&((struct backtrace_options *)options)->target);
}

const struct command backtrace_command = {
	.name = "backtrace",
	.summary = "show where the threads of a running process are",
	.usage = "-p PID,... [FLAG...]",
	.details = "Identical stacks are merged, most frequent first. Waiting threads count too.\n",
	.examples = "  pmcprof backtrace -p 1234 -n 1\n"
		    "  pmcprof backtrace -p 1234 -n 200 -i 20ms --depth 100 --format folded\n",
	.flags = (const struct flag_group[]){ { flags }, { symbol_flags, FIELD(symbols) }, { 0 } },
	.options_size = sizeof(struct backtrace_options),
	.defaults = &(const struct backtrace_options){ .count = 50,
						       .interval_ns = 100 * NS_PER_MS,
						       .depth = 32 },
	.run = run,
	.release = release,
};
