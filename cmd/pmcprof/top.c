#include "tui/top.h"

#include <math.h>
#include <strings.h>

#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"
#include "pmcprof/target_flags.h"
#include "target/target.h"

struct options {
	struct top_options top;
	struct recorder_command recorder;
	struct target_options target;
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
	static const char *const names[] = {
		"function", "object", "thread", "process", "cpu", NULL
	};
	static const enum grouping groupings[] = { BY_FUNCTION, BY_OBJECT, BY_THREAD, BY_PROCESS,
						   BY_CPU };
	unsigned choice;

	TRY(parse_choice(text, names, &choice));
	*(enum grouping *)field = groupings[choice];
	return NULL;
}

#define FIELD(name) offsetof(struct options, name)

static const struct flag own_flags[] = {
	{ 'I', "interval", "TIME", flag_duration, FIELD(top.interval_ns),
	  "refresh this often (1s)" },
	{ 0, "by", "KEY", flag_rows, FIELD(top.by), "function, object, thread, process or cpu" },
	{ 0, "recent", NULL, flag_switch, FIELD(top.shows_recent),
	  "show the last five seconds, not all so far" },
	{ 0, "speed", "N|max", flag_speed, FIELD(top.speed),
	  "replay a log N times as fast, or at once" },
	{ 0, "save", "FILE", flag_text, FIELD(top.source.save_path), "keep the log that arrives" },
	{ 0, "batch", NULL, flag_switch, FIELD(top.is_batch),
	  "print each refresh as plain text, and end with the source" },
	{ 0, "source-map", "OLD=NEW", flag_source_map, FIELD(source_maps),
	  "sources that were under OLD at build time are under NEW" },
	{ 0, "ssh", "HOST", flag_text, FIELD(recorder.host),
	  "sample the TARGET on [USER@]HOST, through ssh" },
	{ 0, "remote-program", "PATH", flag_text, FIELD(recorder.program),
	  "pmcprof's path on that host" },
	{ 0 },
};

static const struct flag_group flags[] = {
	{ own_flags, 0 },
	{ target_flags, FIELD(target) },
	{ symbol_flags, FIELD(top.symbols) },
	{ 0 },
};

static struct error *print_totals(void *context, const struct top_totals *totals)
{
	top_totals_print(totals, stderr);
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct options *options = invocation->options;
	struct top_options *top = &options->top;

	top->out = stdout;
	top->messages = stderr;
	top->leave = print_totals;
	top->source_maps = options->source_maps.items;
	top->source_map_count = options->source_maps.count;
	top->source.name = invocation->operands.count ? invocation->operands.words[0] : NULL;
	top->duration_ns = options->target.duration_ns;
	return top_run(top, &invocation->status);
}

static void release(void *argument)
{
	struct options *options = argument;

	free(options->source_maps.items);
	target_options_release(&options->target);
}

const struct command top_command = {
	.name = "top",
	.summary = "watch a profile live, or play a log again",
	.usage = "[FLAGS] [SOURCE | TARGET]",
	.details =
		"SOURCE is a log (profile.pmc), also one that is still being written, - for stdin,\n"
		"or HOST:PORT to wait for a recorder. TARGET is -- COMMAND, -p, -t, -a, -C or\n"
		"--cgroup. Press ? for the keys. The totals are printed on leaving.\n",
	.examples =
		"  pmcprof top -- make -j8                     watch a command\n"
		"  pmcprof top -p 4242 --save server.pmc       watch a process, and keep its log\n"
		"  pmcprof top server.pmc --speed 10           play that log again\n"
		"  pmcprof top --ssh root@device -a --sysroot symbols/\n"
		"                                              watch a device that has no symbols\n",
	.flags = flags,
	.operand_style = OPERANDS_WORDS_AND_COMMAND,
	.most_words = 1,
	.options_size = sizeof(struct options),
	.run = run,
	.release = release,
};
