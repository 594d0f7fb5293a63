#include "tui/top.h"

#include <malloc.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "pmcprof/command.h"
#include "pmcprof/event_flags.h"
#include "pmcprof/profile_flags.h"
#include "pmcprof/record_flags.h"
#include "pmcprof/ssh_flags.h"
#include "pmcprof/symbol_flags.h"
#include "pmcprof/target_flags.h"
#include "target/target.h"

struct top_flags {
	struct top_options top;
	struct recorder_command recorder;
	struct record_flags record;
	struct target_options target;
	struct profile_options profile; /* its order and its filter */
	struct word_list source_maps;
};

static struct error *flag_speed(void *field, const char *text)
{
	double *speed = field;
	unsigned choice;

	if (error_absent(parse_choice(text, (const char *[]){ "max", NULL }, &choice)))
		*speed = INFINITY;
	else if (!error_absent(parse_decimal(text, speed)) || *speed == 0)
		return error_usage("'%s' is neither a number above zero nor max", text);
	return NULL;
}

static struct error *flag_rows(void *field, const char *text)
{
	static const char *const names[] = { "function", "object",  "thread", "process",
					     "cpu",	 "command", NULL };
	static const enum grouping groupings[] = { BY_FUNCTION, BY_OBJECT, BY_THREAD,
						   BY_PROCESS,	BY_CPU,	   BY_COMMAND };
	unsigned choice;

	TRY(parse_choice(text, names, &choice));
	*(enum grouping *)field = groupings[choice];
	return NULL;
}

#define FIELD(name) offsetof(struct top_flags, name)

static const struct flag own_flags[] = {
	{ 'I', "interval", "TIME", flag_duration, FIELD(top.interval_ns),
	  "refresh this often (1s)" },
	{ 0, "by", "KEY", flag_rows, FIELD(top.by),
	  "function, object, thread, process, cpu or command" },
	{ 0, "function", "PATTERN", flag_pattern, FIELD(top.function),
	  "start with this function's callers and callees" },
	{ 0, "recent", NULL, flag_switch, FIELD(top.shows_recent),
	  "show the last five seconds, not all so far" },
	{ 0, "speed", "N|max", flag_speed, FIELD(top.speed),
	  "replay a log N times as fast, or at once" },
	{ 0, "save", "FILE", flag_text, FIELD(top.source.save_path), "keep the log that arrives" },
	{ 0, "batch", NULL, flag_switch, FIELD(top.is_batch),
	  "print each refresh as plain text, and end with the source" },
	{ 0, "source-map", "OLD=NEW", flag_source_map, FIELD(source_maps),
	  "sources that were under OLD at build time are under NEW" },
	FLAG_OF_PERF(0, "stdio", "use --batch for plain text; a pipe or a file gets that anyway"),
	FLAG_OF_PERF(0, "children",
		     "the TOTAL column includes callees; order by it with --sort total"),
	FLAG_OF_PERF(0, "no-children",
		     "leave it out: rows are ordered by SELF unless you add --sort total"),
	{ 0 },
};

static const struct flag_group flags[] = {
	{ own_flags, 0 },
	{ profile_sort_flags, FIELD(profile) },
	{ profile_stack_flags, FIELD(profile) },
	{ record_flags, FIELD(record) },
	{ event_tables_flags, FIELD(record.event_tables) },
	{ target_flags, FIELD(target) },
	{ symbol_flags, FIELD(top.symbols) },
	{ ssh_flags, FIELD(recorder.ssh) },
	{ 0 },
};

static struct error *print_totals(void *context, const struct top_totals *totals)
{
	top_totals_print(totals, stderr);
	return NULL;
}

static struct error *prepare_target(struct top_flags *options, const struct invocation *invocation,
				    struct command_line *line)
{
	if (options->top.source.name)
		return error_hint(error_usage("name a SOURCE or a TARGET, not both"),
				  "a command goes after --");
	if (options->top.speed != 0)
		return error_usage("--speed is for a log, and a TARGET is live");
	TRY(ARRAY_PUSH(&line->words, "--quiet"));
	TRY(record_flags_pass_on(&top_command, invocation, line));
	options->recorder.arguments = line->words.items;
	options->recorder.rules =
		(struct rule_places){ options->top.symbols.sysroot, options->top.symbols.folders };
	options->top.event = record_flags_take_heap_event(&options->record);
	options->top.recorder = &options->recorder;
	/* The recorder keeps the time, so that all of it is sampled. */
	options->top.leaves_at_end = options->target.duration_ns != 0;
	return NULL;
}

static struct error *prepare_source(struct top_flags *options, const struct invocation *invocation,
				    struct command_line *line)
{
	TRY(flags_repeat(flags, top_command.operand_style, invocation->arguments,
			 (const struct flag *[]){ record_flags, event_tables_flags, NULL }, line));
	/* With a SOURCE, -e chooses the event to show, as it does for report. */
	const char *flag = options->recorder.ssh.host ? "--ssh" : NULL;

	ARRAY_EACH(word, &line->words)
		if (!flag && !text_starts_with(*word, "--event="))
			flag = *word;
	if (flag)
		return error_hint(error_usage("%.*s needs a TARGET", (int)strcspn(flag, "="), flag),
				  "add -- COMMAND, -p, --name, -t, -a, -C or --cgroup");
	if (options->record.events.count > 1)
		return error_usage("with a SOURCE, -e names the one event to show first");
	options->top.event = options->record.events.count ? options->record.events.items[0] : NULL;
	options->top.duration_ns = options->target.duration_ns;
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct top_flags *options = invocation->options;
	struct top_options *top = &options->top;
	SCOPED(command_line) line = { 0 };

	/* glibc raises this as large blocks are freed, and then keeps each snapshot's scratch. */
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	top->out = stdout;
	top->messages = stderr;
	top->order = options->profile.order;
	top->filter = options->profile.filter;
	top->leave = print_totals;
	top->source_maps = options->source_maps.items;
	top->source_map_count = options->source_maps.count;
	top->source.name = invocation->operands.count ? invocation->operands.words[0] : NULL;
	options->target.command = invocation->operands.command;
	if (top->function && top->by != BY_FUNCTION)
		return error_usage("--function shows functions, so it does not go with --by");
	TRY(ssh_flags_check(&options->recorder.ssh));
	TRY(target_options_are_set(&options->target) ? prepare_target(options, invocation, &line)
						     : prepare_source(options, invocation, &line));
	return top_run(top, &invocation->status);
}

static void release(void *argument)
{
	struct top_flags *options = argument;

	free(options->source_maps.items);
	free(options->recorder.ssh.more.items);
	filter_release(&options->profile.filter);
	record_flags_release(&options->record);
	target_options_release(&options->target);
}

const struct command top_command = {
	.name = "top",
	.summary = "watch a profile live, or play a log again",
	.usage = "[FLAGS] [SOURCE | TARGET]",
	.details =
		"SOURCE is a log (profile.pmc) or a folder of logs, also while they are being written;\n"
		"- for stdin; or HOST:PORT to wait for a recorder. TARGET is -- COMMAND, -p, --name,\n"
		"-t, -a, -C or --cgroup. Press ? for the keys. The totals are printed on leaving.\n",
	.examples =
		"  pmcprof top -- make -j8                     watch a command\n"
		"  pmcprof top -p 4242 --save server.pmc       watch a process, and keep its log\n"
		"  pmcprof top --name redis-server --sort total --hide @kernel\n"
		"  pmcprof top server.pmc --speed 10           play that log again\n"
		"  pmcprof top --ssh root@device --name app --symbols build/\n"
		"                                              watch a device that has only ssh\n",
	.flags = flags,
	.operand_style = OPERANDS_WORDS_AND_COMMAND,
	.most_words = 1,
	.options_size = sizeof(struct top_flags),
	.run = run,
	.release = release,
};
