#include "probe/calls.h"

#include "base/file.h"
#include "pmcprof/command.h"
#include "pmcprof/event_flags.h"
#include "pmcprof/target_flags.h"

struct calls_arguments {
	struct calls_options calls;
	struct word_list patterns;
	struct word_list objects;
	struct word_list events;
	const char *output_path;
};

static struct error *set_per_thread(void *field, const char *text)
{
	static const char *const choices[] = { "thread", NULL };
	unsigned choice;

	TRY(parse_choice(text, choices, &choice));
	*(bool *)field = true;
	return NULL;
}

#define FIELD(name) offsetof(struct calls_arguments, name)

static const struct flag flags[] = {
	{ 'f', "function", "PATTERN", flag_texts, FIELD(patterns),
	  "trace the functions that match, as in 'parse_*'; repeatable" },
	{ 0, "object", "NAME", flag_texts, FIELD(objects),
	  "look only in this object; a path may be one that is loaded later" },
	{ 0, "memory", NULL, flag_switch, FIELD(calls.memory),
	  "add the bytes that each allocates" },
	{ 'e', "event", "EVENT,...", flag_texts, FIELD(events),
	  "add a counter's change across each function" },
	{ 0, "per", "thread", set_per_thread, FIELD(calls.per_thread), "a row for each thread" },
	{ 'I', "interval", "TIME", flag_duration, FIELD(calls.interval_ns),
	  "print a snapshot this often; SIGUSR1 prints one too" },
	{ 0, "control", "PIPE", flag_text, FIELD(calls.control),
	  "take pause, resume, reset, snapshot and quit from a named pipe, or -" },
	{ 0, "json", NULL, flag_switch, FIELD(calls.json), "a line of JSON for each snapshot" },
	{ 'o', "output", "FILE", flag_text, FIELD(output_path), "write here, not to stdout" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct calls_arguments *options = invocation->options;
	struct calls_options *calls = &options->calls;

	if (!options->patterns.count)
		return error_usage("name the functions to trace with -f PATTERN");
	TRY(event_flags_parse(&options->events, &calls->events));
	calls->target.command = invocation->operands.command;
	calls->patterns = options->patterns.items;
	calls->pattern_count = options->patterns.count;
	calls->objects = options->objects.items;
	calls->object_count = options->objects.count;
	calls->messages = calls->target.messages = stderr;
	TRY(file_open_output(options->output_path, stdout, &calls->output));
	calls->target.output_takes_stdout = calls->json && calls->output == stdout;

	struct error *error = calls_run(calls, &invocation->status);

	if (error)
		invocation->status = target_failure_status(error);
	return error_first(error, file_close_output(calls->output, options->output_path));
}

static void release(void *argument)
{
	struct calls_arguments *options = argument;

	target_options_release(&options->calls.target);
	event_list_release(&options->calls.events);
	free(options->patterns.items);
	free(options->objects.items);
	free(options->events.items);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "count and time every call of chosen functions",
	.usage = "-f PATTERN... [FLAG...] {-p PID,... | --name NAME | -t TID,... | -- COMMAND...}",
	.details =
		"A pattern is a shell wildcard for a whole name, mangled or demangled, in the\n"
		"program or its libraries. With -p, keys pause (p), resume (r) and reset (z).\n"
		"It needs root. Child processes are not traced; -a, -C and --cgroup are refused.\n",
	.examples = "  pmcprof calls -f 'parse_*' -f emit -- ./compiler input.c\n"
		    "  pmcprof calls -f 'Cache::*' --memory --per thread -I 1 -p 1234\n"
		    "  pmcprof calls -f compress -e page-faults --json -d 10 -p 1234\n",
	.flags = (const struct flag_group[]){ { flags },
					      { event_tables_flags, FIELD(calls.events.tables) },
					      { target_flags, FIELD(calls.target) },
					      { 0 } },
	.operand_style = OPERANDS_COMMAND,
	.options_size = sizeof(struct calls_arguments),
	.run = run,
	.release = release,
};
